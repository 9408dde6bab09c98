"""Parse an annotation tool's XML."""

import re
from xml.etree import ElementTree

from detmap.base.errors import InputError
from detmap.formats.files import decoded, read_bytes

_LEGACY_DECLARATION = re.compile(rb"<\?xml[^>]*encoding=[\"'](?![Uu][Tt][Ff])([\w-]+)")


def read_xml(path: str) -> ElementTree.Element:
    """The root, with tags and attribute names in lower case and without namespaces."""
    data = read_bytes(path)
    try:
        # Editors change a file's encoding and leave its declaration, so only a legacy one is believed.
        declared = _LEGACY_DECLARATION.match(data)
        text = decoded(data, declared[1].decode() if declared else None)
        if "<!ENTITY" in text:
            raise InputError(f"{path} declares XML entities, which annotation files never need. Remove them.")
        root = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, LookupError, UnicodeError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Export it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        if element.attrib:
            element.attrib = {key.lower(): value for key, value in element.attrib.items()}
    return root
