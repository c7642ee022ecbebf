"""Images and tables of results. Both belong to their message, so they go wherever it may go and nowhere else."""

import base64
import csv
import io

MAX_UPLOAD, MAX_PIXELS, MAX_SIDE = 20 * 2**20, 50_000_000, 2048


def as_data_url(content: bytes) -> str:
    """The picture drawn afresh, which drops its metadata (places, names, devices). Raises ValueError."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "WEBP"]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"has more than {MAX_PIXELS // 10**6} million pixels")
            kind = "PNG" if image.format == "PNG" else "JPEG"
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16-bit grey, as radiographs are saved, would clip to white
                upright = upright.convert("I").point(lambda value: value / 257)
            clean = upright.convert("RGBA" if kind == "PNG" and upright.has_transparency_data else "RGB")
    except (OSError, Image.DecompressionBombError):
        raise ValueError("is not a PNG, JPEG or WebP image") from None
    clean.thumbnail((MAX_SIDE, MAX_SIDE))
    clean.info.clear()
    out = io.BytesIO()
    clean.save(out, kind, quality=90)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(out.getvalue()).decode()}"


def as_markdown_table(pasted: str) -> str:
    """Rows pasted from a spreadsheet, the first being the header. Raises ValueError."""
    first = pasted.lstrip("\n").partition("\n")[0]
    delimiter = next((mark for mark in "\t;" if mark in first), ",")
    rows = [row for row in csv.reader(io.StringIO(pasted.strip("\n")), delimiter=delimiter) if "".join(row).strip()]
    if len(rows) < 2 or len(rows[0]) < 2:
        raise ValueError("needs a header and a row, with at least two columns")
    if long := next((n for n, row in enumerate(rows, 1) if len(row) > len(rows[0])), None):
        raise ValueError(f"has more cells in row {long} than in its header")
    cells = [
        [" ".join(cell.split()).replace("|", r"\|") for cell in row] + [""] * (len(rows[0]) - len(row)) for row in rows
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], ["---"] * len(rows[0]), *cells[1:]])
