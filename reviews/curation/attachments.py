"""Images and tables of results. Both live inside their message, so they go wherever it may go and nowhere else."""

import base64
import csv
import io

from django import forms
from django.utils.translation import gettext_lazy as _

from reviews.models import Message
from reviews.tasks.base import Prose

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


class AttachmentFields(forms.Form):
    image = forms.FileField(
        label=_("Add an image"),
        required=False,
        help_text=_("PNG, JPEG or WebP, with nothing in it that identifies a patient."),
    )
    table = Prose(
        label=_("Add a table of results"),
        rows=2,
        required=False,
        help_text=_("Paste it from a spreadsheet, with a row for each date."),
    )

    def clean_image(self) -> str:
        upload = self.cleaned_data["image"]
        if upload and upload.size > MAX_UPLOAD:
            raise forms.ValidationError(f"{upload.name} is larger than {MAX_UPLOAD // 2**20} MB.")
        try:
            return as_data_url(upload.read()) if upload else ""
        except ValueError as error:
            raise forms.ValidationError(f"{upload.name} {error}.") from None

    def clean_table(self) -> str:
        try:
            return as_markdown_table(self.data["table"].replace("\r\n", "\n")) if self.cleaned_data["table"] else ""
        except (ValueError, csv.Error) as error:
            raise forms.ValidationError(f"The table {error}.") from None

    def full_clean(self) -> None:
        super().full_clean()
        if self.errors and self.cleaned_data.get("image"):
            # A browser empties a file field when the form comes back, and the next try would go without it.
            self.add_error("image", _("Choose the image again."))

    def attached_to(self, turn: Message) -> Message:
        attached = turn.copy()
        if table := self.cleaned_data["table"]:
            attached["content"] += f"\n\n{table}"
        if image := self.cleaned_data["image"]:
            attached["images"] = [*turn.get("images", []), image]
        return attached
