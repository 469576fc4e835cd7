"""Recognise what stands where a caption or a keyword should, but was never meant to describe the picture."""

import re

import regex

from .languages import ENGLISH, all_languages
from .lemmas import is_ordinary

_MAKERS = "nikon|canon|sony|olympus|panasonic|pentax|fujifilm|leica|minolta|konica|kodak|samsung|sanyo|casio|ricoh"
_PLACEHOLDER = regex.compile(
    rf"""\W*?(?:
        null|nan|(?-i:NaT|nil)|none|n/?a|\\n|undefined|unknown|default|object\ object
      | (?:untitled|ohne\ titel|sans\ titre|s[ie][nm]\ t[ií]tulo|senza\ titolo|zonder\ titel|bez\ tytułu|без\ названия
          |无标题|無題|제목\ 없음)(?:\W*+\d++)?
      | \#(?:ref|value|name|num|div/0|nv|[nн]/[dд]|[¡¿]\w++|(?-i:\p{{Lu}}++)(?=[!?]))  # A spreadsheet's errors
      | (?-i:cof|dav|sdr|mde|rhdr|ptr|oznor\w*+|AppleMark)|shot\ with\ dxo.*+
      | (?:screen\ ?shot|whatsapp\ image)[\d\W_]++at[\d\W]++(?:[ap]m)?
      | no\ (?:caption|description|title|text|comment|photo\ description)(?:\ available)?
      | (?:(?:{_MAKERS}|hp|ge|benq|acer|vivitar|exif|jpeg)\W++)*+digital\ (?:still\ |video\ )?camera(?:\ \w++)?
      | (?:{_MAKERS})\ (?:dsc|camera\ pictures|csc|pictures|digimax.*+)
      | (?:exif_)?jpeg(?:_\w++)?|dcim\W.*+|created\ with\ (?:the\ )?gimp|lead\ technologies.*+|processed\ with\ vsco.*+
      | (?:samsung\ )?digimax.*+|maker:.*+|my\ beautiful\ picture|binary\ comment|user\ comments?
    )\W*+""",
    regex.X | regex.I,
)
_LONGEST_PLACEHOLDER = 60
# The names of clubs and awards run words together, and nearly all have one of these in them.
_CLUB = re.compile(
    r"""flickr|^insta(?!n|l[al])|(?:sta|later|travel|fashion)gram|^ig(?:ers|daily)|vsco|fav(?:e?s?(?:\d|$)|orited)|award
      |winner|challenges?(?!r)|contest(?!a)|interesting|excellen|masterpiece|perfect(?![oai])|superb(?=[mcs])|impressed
      |outstanding|unforgettable|awesome|amazing|stunning|brilliant|finest$|thebest|bestof|sbest|coolest|greatest
      |quality|^elite|elite$|addict|[se]gallery|photographer|diamondclass|platinum|goldstar|golddragon|aplusphoto
      |(?:super|mega|ultimate|elegant)shot|super(?:aplus|hearts)|^spec(?:animal|nature|land|object)|deleteme|saveme
      |tagged|ilove|lovemy|oftheday|\d\w+aday$|nofilter|(?:like|follow|spam|tag)s?(?:4|for|back)|followme|catchycolo
      |magicdonkey|betterthan|peopleschoice|wowie|porn$|group$|^thegold|[a-z]{4}photo(?:s|graphy)?$""",
    re.X,
)
_CLUB_CODE = regex.compile(
    r"""top[vfc]-?\d++|topvaa|i500|fv\d++|tag\d|\d++[vf]\d++[vf]|\d++(?:views|comments)\w*+|soe|ysplix|artlibre|bravo
      |explore|explored|interestingness|flickr|instagram|wow|tbt|l4l|f4f|ootd|potd|repost|sooc|geotagged
      |\d{3,}x\d{3,}|©.*+|\w++:\w++=.*+""",
    regex.X,
)
_CAMERA = regex.compile(
    rf"""(?:{_MAKERS}|nikkor|lumix|coolpix|powershot|finepix|cyber-?shot|tamron|sigma|eos|dslr|maxxum)
         (?:[ -]?(?:eos|rebel|digital|alpha|mark|dslr|powershot|coolpix|lumix|dmc|dsc|ef-?s?
           |[a-z]{{0,3}}-?\d[\w./-]*+|x[ts]i?|i++|iv))*+
      |d\d{{2,4}}[sx]?|(?:[15-7]|\d{{1,3}}0|1000)d|xti
      |(?:ef-?s?[ ]?)?\d++(?:-\d++)?[ ]?mm(?:\W?f\W?[\d.]++\w*+)?|f/\d[\d.]*+
      |(?:img|dsc[fn]?|pxl|imgp|p)[ _-]?\d{{4,}}[\w. ]*+|iso[ ]?\d++|photoshop|photomatix|lightroom|cs\d""",
    regex.X,
)
_EMAIL_OR_PHONE = regex.compile(r"[^\s@]@[^\s@]{1,200}\.\w|://|^www\.|(?:\d[\s().+/-]{0,3}){7}")
_YEARS = regex.compile(r"\b(?:1\d|20)\d\d\s?-\s?(?:1\d|20)\d\d\b|\b(?:19|20)\d\d-[01]\d-[0-3]\d\b")


def is_placeholder(text: str) -> bool:
    """Return whether a whole text only marks a missing one, as NULL, #N/A and a camera's own caption do."""
    return len(text) <= _LONGEST_PLACEHOLDER and text.count(" ") < 6 and bool(_PLACEHOLDER.fullmatch(text))


def is_club_name(word: str) -> bool:
    """Return whether a word in lower case names a photo site's club or award, such as "anawesomeshot"."""
    return word.isalnum() and bool(_CLUB.search(word)) and not is_ordinary(word, all_languages()[ENGLISH])


def is_site_tag(tag: str) -> bool:
    """Return whether a tag in lower case is about a photo site's clubs or the camera, and not about the picture."""
    return is_club_name(tag) or bool(_CLUB_CODE.fullmatch(tag) or _CAMERA.fullmatch(tag))


def is_contact_detail(keyword: str) -> bool:
    """Return whether a keyword is an address or a phone number."""
    return bool(_EMAIL_OR_PHONE.search(_YEARS.sub("", keyword)))
