"""Words, mostly English, that say nothing about a picture alone, and never begin or end a phrase."""

from stop_words import safe_get_stop_words

#: Those that may stand inside a phrase: "statue of liberty" is one, "dog on grass" is not.
JOINING_WORDS = frozenset({"of", "de", "del", "di", "du", "do", "da"})

_ENGLISH_AND_PARTICLES = frozenset(
    """
    a an the this that these those some any each every either neither both all no none such another other
    others own same several many much more most few less
    i me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers
    herself it its itself they them their theirs themselves one someone something anyone anything
    who whom whose what which where when why how there here
    am is are was were be been being have has had having do does did doing will would shall should can
    could may might must cannot get gets got getting
    i'm i've i'd i'll you're you've we're we've they're they've isn't aren't wasn't weren't don't doesn't
    didn't won't can't couldn't wouldn't shouldn't hasn't haven't
    and or but nor so yet if as than then because while whilst although though whether not
    about above across after against along alongside amid among amongst around at atop before behind below
    beneath beside besides between beyond by down during for from front in inside into like near nearby next
    of off on onto out outside over past per since through throughout till to toward towards under
    underneath until up upon via with within without
    again almost already also always away even ever just never now only quite rather really still too very
    let yes oh ok etc vs
    的 了 在 和 是 与 有 也 着 很 这 那 一个 の に は を が と で も へ た て な です ます และ ของ ใน บน ที่
    """.split()  # noqa: SIM905
)


def stop_words(language: str) -> frozenset[str]:
    """Another language's list takes the place of the English one, whose "but" or "an" may be its nouns."""
    own = [] if language in ("english", "porter") else safe_get_stop_words(language)
    return frozenset(own) or _ENGLISH_AND_PARTICLES
