import base64
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from reviews.core import markdown
from reviews.curation import attachments
from reviews.curation.attachments import as_data_url
from reviews.datasets.images import put_back, set_messages
from tests.support.curation import VETTED, do, picture, propose


def redrawn(upload):
    return Image.open(io.BytesIO(base64.b64decode(attachments.as_data_url(upload.read()).partition(",")[2])))


def test_a_photograph_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "A name"})
    image = redrawn(picture("JPEG", exif=exif))
    assert (image.size, dict(image.getexif())) == ((6, 8), {})


def test_a_sixteen_bit_radiograph_keeps_its_grey():
    assert redrawn(picture(mode="I;16", colour=100 * 257)).getpixel((0, 0)) == (100, 100, 100)


@pytest.mark.parametrize("content", [b"", b"<svg xmlns='http://www.w3.org/2000/svg'/>", picture().read()[:45]])
def test_what_is_no_whole_picture_is_refused(content):
    with pytest.raises(ValueError, match="is not a PNG, JPEG or WebP image"):
        attachments.as_data_url(content)


@pytest.mark.parametrize("pasted", ["\tK\n1 May\t4,1 | high", ";K\n1 May;4,1 | high", ',K\n1 May,"4,1 | high"'])
def test_pasted_rows_become_a_table_even_with_an_empty_corner(pasted):
    assert attachments.as_markdown_table(pasted) == "|  | K |\n| --- | --- |\n| 1 May | 4,1 \\| high |"


@given(st.lists(st.lists(st.text("a1|\\<* -", min_size=1), min_size=2, max_size=2), min_size=2, max_size=4))
def test_every_pasted_cell_stays_a_cell(cells):
    filled = [row for row in cells if "".join(row).strip()]
    with suppress(ValueError):
        drawn = markdown.render(attachments.as_markdown_table("\n".join(map("\t".join, filled))))
        assert drawn.count("<td>") + drawn.count("<th>") == 2 * len(filled)


def test_a_vetter_drops_one_image_and_keeps_the_other(project, join):
    conversation = propose(project)
    images = [as_data_url(picture(colour=colour).read()) for colour in ("red", "blue")]
    set_messages(conversation, [conversation.messages[0] | {"images": images}])
    do(join("ann"), "vet", **VETTED, **{"drop0-0": "on"})
    conversation.refresh_from_db()
    assert put_back(conversation.messages)[0]["images"] == images[1:]
    assert [image.data_url for image in conversation.images.all()] == images[1:]
