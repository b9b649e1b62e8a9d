"""Create ML's JSON: a list of images, with boxes by their centres."""

from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_centre, label_of, score_among


def recognises(document: Document) -> bool:
    return document.is_json_with("coordinates", "label") and isinstance(document.json, list)


def read(document: Document, finder: Finder) -> list[Entry]:
    entries = []
    for count, record in enumerate(document.json, 1):
        with document.at(f"image {count}"):
            name = record.get("imagefilename") or record.get("imageFilename") or record["image"]
            marks = []
            for item in record["annotation" if "annotation" in record else "annotations"]:
                place = item["coordinates"]
                values = (number(place[key], key) for key in ("x", "y", "width", "height"))
                label = label_of(item["label"])
                marks.append(Mark(from_centre(*values), label, score=score_among(item)))
            entries.append(Entry(finder.image(name, document.path), marks))
    return entries
