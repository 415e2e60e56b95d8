"""The HTML bodies of collapsible rows. Past a size limit they are embedded compressed, so the page loads quickly."""

import zlib
from base64 import b64encode
from typing import NamedTuple

from markupsafe import Markup

from grader.reports.html_renderer import get_template_environment

# Total characters for one list of rows. Only plain fragments can be read without JavaScript.
MAX_PLAIN_LENGTH = 2**20
MAX_COMPRESSED_LENGTH = 2**27


class CompressedFragment(NamedTuple):
    """A rendered fragment that has not been embedded in the page yet."""

    uncompressed_length: int  # In characters.
    data: bytes


class EmbeddedFragment(NamedTuple):
    """A fragment as the page includes it. Both fields are empty if it was omitted for size."""

    plain: Markup = Markup()
    compressed: Markup = Markup()  # zlib data in Base64, which report.js decompresses when the row is expanded.


def render_compressed_template(template_name: str, **context: object) -> CompressedFragment:
    """Render the template `template_name` with `context`, and compress the HTML."""
    html = get_template_environment(__package__).get_template(template_name).render(context)
    return CompressedFragment(len(html), zlib.compress(html.encode()))


class FragmentEmbedder:
    """Applies the size limits to the fragments of one list of rows."""

    def __init__(self) -> None:
        self._plain_length = 0
        self._compressed_length = 0
        self.omitted_count = 0

    def embed_fragment(self, fragment: CompressedFragment) -> EmbeddedFragment:
        """Return `fragment` in plain, compressed or omitted form, depending on the size of those embedded so far."""
        if self._compressed_length > MAX_COMPRESSED_LENGTH:
            self.omitted_count += 1
            return EmbeddedFragment()
        if self._plain_length + fragment.uncompressed_length <= MAX_PLAIN_LENGTH:
            self._plain_length += fragment.uncompressed_length
            return EmbeddedFragment(plain=Markup(zlib.decompress(fragment.data).decode()))
        encoded = b64encode(fragment.data).decode()
        self._compressed_length += len(encoded)
        return EmbeddedFragment(compressed=Markup(encoded))
