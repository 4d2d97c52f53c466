"""Fonts for a PDF/A, which must hold a glyph for every character of users' text."""

import re
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairaudit.errors import listed, tell_privately

OURS, STAND_IN = "DejaVu Sans", "Code Points"  # the first comes with matplotlib
FORBIDDEN = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufeff\ufffe\uffff\U000f0000-\U0010ffff]"


def printable(content: Any) -> Any:
    """Any JSON, with a space for each character that PDF/A forbids."""
    if isinstance(content, dict):
        return {key: printable(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(printable, content))
    return re.sub(FORBIDDEN, " ", content) if isinstance(content, str) else content


def _stand_in(points: set[int], digits: Any, path: Path) -> None:
    """A font whose glyphs show their own code points, so that the text can still be copied."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.transformPen import TransformPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    outlines, names, size = digits.getGlyphSet(), digits.getBestCmap(), digits["head"].unitsPerEm
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    for point in sorted(points):
        pen, code = TTGlyphPen(None), f"{point:04X}" if point < 0x10000 else f"{point:06X}"
        for at, digit in enumerate(code):
            row, column = divmod(at, len(code) // 2)
            place = (0.45, 0, 0, 0.45, size * (0.1 + 0.29 * column), size * 0.4 * (1 - row))
            outlines[names[ord(digit)]].draw(TransformPen(pen, place))
        glyphs[f"u{point:X}"] = pen.glyph()
    font = FontBuilder(size)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({point: f"u{point:X}" for point in points})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(
        {name: (size, getattr(glyph, "xMin", 0)) for name, glyph in glyphs.items()}
    )
    font.setupHorizontalHeader(ascent=size * 4 // 5, descent=-size // 5)
    font.setupNameTable({"familyName": STAND_IN, "styleName": "Regular", "psName": "CodePoints"})
    font.setupOS2(fsType=0)
    font.setupPost()
    font.save(path)


def fonts_for(text: str, folder: Path) -> list[str]:
    """Put the fonts that this text needs into the folder, and return their families."""
    import matplotlib
    from fontTools.ttLib import TTFont, TTLibError
    from matplotlib.font_manager import findSystemFonts

    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", name), folder)
    ours, families = TTFont(folder / "DejaVuSans.ttf"), [OURS]
    lacking = set(map(ord, text)) - ours.getBestCmap().keys() - {ord("\n")}
    for path in sorted(findSystemFonts(), key=lambda p: ("Regular" not in p, p)) if lacking else ():
        with suppress(OSError, TTLibError, KeyError), TTFont(path, fontNumber=0, lazy=True) as font:
            found = lacking & (font.getBestCmap() or {}).keys()
            embeddable = not font["OS/2"].fsType & 2 and ("glyf" in font or "CFF " in font)
            if found and embeddable:
                shutil.copy(path, folder / f"{len(families)}{Path(path).suffix}")
                families.append(font["name"].getDebugName(1))
                lacking -= found
    if lacking:
        # A letter may be drawn from its parts, which must then be in the same font.
        parts = unicodedata.normalize("NFKD", "".join(map(chr, lacking)))
        _stand_in(lacking | set(map(ord, parts)), ours, folder / "stand-in.ttf")
        tell_privately(
            f"No installed font has {listed(map(chr, sorted(lacking)))}. The PDF shows their code "
            "points, and they can be searched and copied. Install a font that has them, such as "
            "Noto Sans, to see their shapes."
        )
    return families + [STAND_IN] * bool(lacking)
