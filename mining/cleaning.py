"""Take out of web text what is never about the picture: markup, addresses, file names and codes."""

import html
import re
import unicodedata

import regex

_BREAKING_TAG = regex.compile(r"</?(?:br|p|div|li|ul|ol|h\d|t[dhr]|table|figcaption|img)\b[^<>]*>", regex.I)
_LINK = regex.compile(r"</?(?:a|span)\b[^<>]*>", regex.I)
_TAG = regex.compile(r"</?[a-z][^<>]*>|\[/?(?:b|i|u|url|img)\b[^\[\]]{0,300}\]", regex.I)
_SCRIPT = regex.compile(r"<(script|style)\b.*?(?:</\1\s*>|$)|<!--.*?(?:-->|$)", regex.I | regex.S)
_CAMEL_CASE_TAG = regex.compile(r"#(\w+)")
_WORD_START = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
# Text without spaces runs straight into an address, so these end where the Latin script does.
_ADDRESS = regex.compile(
    r"""(?<![\p{Latin}\d._%+-])(?:
        (?:https?\b|ftp:|www\.)[!-~]*+
      | [a-z\d.-]{1,200}\.[a-z]{2,6}/[!-~]*+
      | [\p{Latin}\d._%+-]*+(?:@|\s?[\[(]at[\])]\s?)[\p{Latin}\d._-]++       # e-mail addresses and handles
      | [\p{Latin}\d._%+-]{1,200}\.                                       # host names and file names
        (?:com|org|net|edu|gov|info|io|co|uk|de|fr|ru|ca|au|nl|es|jp|cn|br|pl|eu|tv|ly
          |jpe?g|png|gif|webp|avif|bmp|svg|tiff?|heic|cr2|nef|dng|psd|eps|pdf|html?|php)\b
      | /?[ru]/\w++
    )""",
    regex.X,
)
#: The commonest boilerplate, which even a collection too small for statistics should lose.
_FORMULA = regex.compile(
    r"""\[\s*(?:o[cs]|oc\s*/\s*os|x-?post[^\]]{0,60})\s*\] | \(o[cs]\) | \bx-?post(?:ed)?\b
      | \b(?:img|imgp|dsc[fn]?|dcim|pxl|mg|gopr|dji|pict|cimg|sam)[_-]?\d\w*+ | \b(?:img|dsc[fn]?)\b
      | \b(?:royalty[ -]free|all\ rights\ reserved|click\ (?:here|to\ \w++)|copyright|jpe?g|png)\b
      | \b(?:getty\ images|shutterstock|alamy|istock\w*+|dreamstime)\b
      | \b(?:stock\ )?(?:photo|photograph|picture|pic|image)s?\b
      | \bstock\ (?:photography|footage|illustrations?|vectors?)\b
    """,
    regex.X,
)
_ABBREVIATION = regex.compile(r"\b(st|ste|mt|ft|pt|dr|mr|mrs)\.(?= )")
# Those three are slow, and most texts have nothing for them. These find, quickly, a part of whatever they match.
_MAY_HAVE_ADDRESS = re.compile(r"[@/]|\.[a-z]|http|ftp:|www\.|at[\])]")
_MAY_HAVE_FORMULA = re.compile(
    r"\[|\(o|post|img|dsc|royalty|rights|copyright|click|jp|png|stock|alamy|dreamstime|photo|pic|image"
    r"|dcim|pxl|mg[^a-z ]|gopr|dji|sam[^a-z ]"
)
_EMAIL_OR_PHONE = regex.compile(r"[^\s@]@[^\s@]+\.\w|://|^www\.|(?:\d[\s().+/-]{0,3}){7}")
_YEARS = regex.compile(r"\b(?:1\d|20)\d\d\s?-\s?(?:1\d|20)\d\d\b|\b(?:19|20)\d\d-[01]\d-[0-3]\d\b")


def clean_prose(prose: str) -> str:
    """Lower-case text, with a full stop wherever something was taken out."""
    if "&" in prose:
        prose = html.unescape(html.unescape(prose))  # Crawls are often escaped twice.
    if "<" in prose or "[" in prose:
        prose = _TAG.sub("", _BREAKING_TAG.sub(".", _LINK.sub(" ", _SCRIPT.sub(".", prose))))
    if "#" in prose:
        prose = _CAMEL_CASE_TAG.sub(lambda tag: f"#{_WORD_START.sub(' ', tag[1])}#", prose)
    prose = unicodedata.normalize("NFKC", prose).lower().replace("’", "'").replace("\xad", "")
    if ". " in prose:
        prose = _ABBREVIATION.sub(r"\1", prose)
    if _MAY_HAVE_ADDRESS.search(prose):
        prose = _ADDRESS.sub(".", prose)
    return _FORMULA.sub(".", prose) if _MAY_HAVE_FORMULA.search(prose) else prose


def is_contact_detail(keyword: str) -> bool:
    """A person's keyword is left as it is, unless it is an address or a phone number."""
    return bool(_EMAIL_OR_PHONE.search(_YEARS.sub("", keyword)))
