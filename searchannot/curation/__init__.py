"""What a curator decides, and how it reaches later results."""
