"""The filename,width,height,class,xmin,ymin,xmax,ymax table of TensorFlow's tutorials."""

from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_corners, label_of, stated_shape
from phm_dask.files.formats.sheets import Sheet, from_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IMAGE_COLUMNS = ("filename", "image", "imagepath", "imagename", "file", "path")
_LABEL_COLUMNS = ("class", "label", "classname", "name")


def recognises(document: Document) -> bool:
    return Sheet.find(document, _CORNERS[:2]) is not None


def read(document: Document, finder: Finder) -> list[Entry]:
    sheet = Sheet.find(document, _CORNERS[:2])
    assert sheet is not None
    image, label = (
        next((name for name in names if name in sheet.columns), names[0])
        for names in (_IMAGE_COLUMNS, _LABEL_COLUMNS)
    )
    sheet.require((image, label, *_CORNERS))
    entries: dict[str, Entry] = {}
    for line, row in sheet.rows():
        with document.at(line):
            name = from_text(row[image])
            if not name:
                raise ValueError("the row names no image")
            if name not in entries:
                shape = stated_shape(row.get("height"), row.get("width"))
                entries[name] = Entry(finder.image(name, document.path), [], shape)
            if any(row[column] for column in (label, *_CORNERS)):
                box = from_corners(*(sheet.number(row, column) for column in _CORNERS))
                entries[name].marks.append(Mark(box, label_of(from_text(row[label]))))
    return list(entries.values())
