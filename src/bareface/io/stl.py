"""STL, checked before trimesh sees it."""

import struct

from bareface.core.errors import InputError
from bareface.io.limits import require_held, require_mesh
from bareface.io.text import decode


def tidy_stl(data: bytes) -> bytes:
    if data.lstrip(b"\xef\xbb\xbf \t\r\n")[:5].lower() == b"solid" and b"\0" not in data[:1000]:
        text = decode(data)
        require_mesh(0, text.count("endloop"))
        if "endsolid" not in text[-1000:].lower():
            raise InputError("it is cut off: it does not end with endsolid. Copy or export it again.")
        return text.encode()
    (count,) = struct.unpack_from("<I", data, 80)
    require_mesh(0, count)
    require_held(84 + 50 * count, len(data))
    return bytes(80) + data[80 : 84 + 50 * count]  # the title may be in any encoding
