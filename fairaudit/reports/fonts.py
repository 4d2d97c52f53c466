"""Fonts for a PDF/A, which must hold a glyph for every character of users' text."""

import re
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairaudit.errors import listed, tell_privately

BASE_FONT, STAND_IN = "DejaVu Sans", "Code Points"  # the first comes with matplotlib
FORBIDDEN = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufeff\ufffe\uffff\U000f0000-\U0010ffff]"


def printable(content: Any) -> Any:
    """Return JSON-like content with a space for each character that PDF/A forbids."""
    if isinstance(content, dict):
        return {key: printable(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(printable, content))
    return re.sub(FORBIDDEN, " ", content) if isinstance(content, str) else content


def _write_stand_in(points: set[int], digit_font: Any, path: Path) -> None:
    """Write a font whose glyphs show their code points, so that the text can still be copied."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.transformPen import TransformPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    outlines, names, size = (
        digit_font.getGlyphSet(),
        digit_font.getBestCmap(),
        digit_font["head"].unitsPerEm,
    )
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    for point in sorted(points):
        pen, code = TTGlyphPen(None), f"{point:04X}" if point < 0x10000 else f"{point:06X}"
        for index, digit in enumerate(code):
            row, column = divmod(index, len(code) // 2)
            transform = (0.45, 0, 0, 0.45, size * (0.1 + 0.29 * column), size * 0.4 * (1 - row))
            outlines[names[ord(digit)]].draw(TransformPen(pen, transform))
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
    base_font, families = TTFont(folder / "DejaVuSans.ttf"), [BASE_FONT]
    lacking = set(map(ord, text)) - base_font.getBestCmap().keys() - {ord("\n")}
    installed = findSystemFonts() if lacking else []
    for path in sorted(installed, key=lambda path: ("Regular" not in path, path)):
        with suppress(OSError, TTLibError, KeyError), TTFont(path, fontNumber=0, lazy=True) as font:
            covered = lacking & (font.getBestCmap() or {}).keys()
            embeddable = not font["OS/2"].fsType & 2 and ("glyf" in font or "CFF " in font)
            if covered and embeddable:
                shutil.copy(path, folder / f"{len(families)}{Path(path).suffix}")
                families.append(font["name"].getDebugName(1))
                lacking -= covered
    if lacking:
        # A letter may be drawn from its parts, which must then be in the same font.
        parts = unicodedata.normalize("NFKD", "".join(map(chr, lacking)))
        _write_stand_in(lacking | set(map(ord, parts)), base_font, folder / "stand-in.ttf")
        tell_privately(
            f"No installed font has {listed(map(chr, sorted(lacking)))}. The PDF shows their code "
            "points, and they can be searched and copied. Install a font that has them, such as "
            "Noto Sans, to see their shapes."
        )
        families.append(STAND_IN)
    return families
