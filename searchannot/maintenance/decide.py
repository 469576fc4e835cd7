"""Save a curator's decision. It needs no writer's lock, so it never waits for a `build`."""

from collections.abc import Callable
from dataclasses import replace

from searchannot.annotation.queries import Query
from searchannot.encoding import vector_identity
from searchannot.errors import PictureError, SettingsError
from searchannot.files import printable
from searchannot.store.decision_log import DecisionLog, save_picture
from searchannot.store.decisions import Decision, location_alias
from searchannot.store.opening import writable_log
from searchannot.store.store import Store


def save_decision(store: Store, query: Query, amend: Callable[[Decision], Decision]) -> Store:
    """Amend the latest decision on a picture, whichever process made that. Return the store with the new log."""
    store.refuse_removed(query.identity)
    row = store.segments.row_of_identity(query.identity)
    name = printable(query.id) if row is None else store.segments.id_of(row)
    # Only confirming needs a vector, so a picture that was never encoded can be decided on too.
    aliases = (
        *([vector_identity(query.vector).hex()] if query.vector.size else []),
        *([location_alias(query.location)] if query.location else []),
    )
    blank = Decision(identity=query.identity.hex(), id=name, aliases=aliases)

    def changes(log: DecisionLog) -> list[Decision]:
        if (new := amend(old := log.standing.get(query.identity, blank))).is_blank and old.is_blank:
            return []
        if new.confirmed and not store.segments:
            raise SettingsError("Confirming adds a picture to a collection, and there is none. Name one with -c.")
        if new.confirmed and not new.picture and row is None:
            if not query.vector.size:
                raise PictureError(f"Cannot confirm {name}: its original is missing, or has changed.")
            picture = save_picture(store.root, new.identity, query.vector, query.content)
            new = new.model_copy(update={"picture": picture})
        return [] if new == old else [new]

    return replace(store, decisions=writable_log(store).amended(changes))
