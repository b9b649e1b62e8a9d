"""Each reader, on files as the tools write them."""

import base64
import json

import numpy as np
import pytest
from PIL import Image

from phm_dask.errors import PhmError
from phm_dask.estimators.inputs import training_set
from phm_dask.files import output, paths
from phm_dask.files.formats import documents, list_images, load_dataset
from phm_dask.files.images import is_image, read_grey, write_picture

HEADER = "image,label,cx,cy,width,height,angle\n"
ALIGNED, ROTATED = [30, 20, 40, 10, 0], [30, 20, 40, 10, 90]


def make(folder, files):
    """Write texts, bytes and JSON; an image's name gets a blank picture of 100×50."""
    for name, content in files.items():
        path = paths.join(str(folder), name)
        if is_image(path):
            write_picture(path, np.zeros((50, 100), np.uint8))
            continue
        content = json.dumps(content) if isinstance(content, dict | list) else content
        with output.new_file(path) as file:
            file.write(content.encode() if isinstance(content, str) else content)


def summary(folder, data=".", split="train"):
    return {
        paths.relative(item.image, str(folder)): [
            (label, box.round(3).tolist())
            for label, box in zip(item.objects.labels.tolist(), item.objects.boxes, strict=True)
        ]
        for item in load_dataset(paths.join(str(folder), data), split)
    }


BNDBOX = "<bndbox><xmin>11</xmin><ymin>16</ymin><xmax>50</xmax><ymax>25</ymax></bndbox>"
ROBNDBOX = "<robndbox><cx>30</cx><cy>20</cy><w>40</w><h>10</h><angle>1.5707963</angle></robndbox>"


def voc(box=BNDBOX, head="<filename>a</filename>"):
    return f"<annotation>{head}\n<object><name>nut</name>\n{box}</object></annotation>"


def coco(name="a.jpg", **fields):
    return {
        "images": [{"id": 7, "file_name": name}],
        "categories": [{"id": 0, "name": "nut"}],
        "annotations": [{"image_id": 7, "category_id": 0, "bbox": [10, 15, 40, 10], **fields}],
    }


def cvat(shape):
    return f'<annotations>\n<image name="a.jpg">\n{shape}</image></annotations>'


def labelme(kind, points, **fields):
    shape = {"label": "nut", "shape_type": kind, "points": points}
    return {"shapes": [shape], "imagePath": "..\\old\\a.jpg", **fields}


def pascal(name="Train/pos/a.jpg", box="(10, 15) - (49, 24)"):
    return (
        f'# PASCAL Annotation Version 1.00\nImage filename : "{name}"\nDatabase : "Rhône"\n'
        "# Top left pixel co-ordinates : (0, 0)\n"
        f'Bounding box for object 1 "PASnut" (Xmin, Ymin) - (Xmax, Ymax) : {box}\n'
    ).encode("latin-1")


CORNERS = [[35, 0], [35, 40], [25, 40], [25, 0]]
YOLO = "0 0.3 0.4 0.4 0.2"
RING = [value for point in (*CORNERS, CORNERS[0]) for value in point]
QUAD = "35 0 35 40 25 40 25 0"
DIOR = "".join(
    f"<x_{name}>{x}</x_{name}><y_{name}>{y}</y_{name}>"
    for name, (x, y) in zip(
        ("left_top", "right_top", "right_bottom", "left_bottom"), CORNERS, strict=True
    )
)
ROTATION = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
NAMES = {"classes.txt": "nut"}


def studio(*values, image="/data/upload/3/0a1b2c3d-a.jpg"):
    size = {"original_width": 100, "original_height": 50}
    results = [{"id": "r", **size, "value": value} for value in values]
    return [{"data": {"image": image}, "annotations": [{"result": results}]}]


def via(**shape):
    region = {"shape_attributes": shape, "region_attributes": {"kind": "nut"}}
    return {"a.jpg9": {"filename": "a.jpg", "regions": {"0": region}}}


STUDIO_BOX = {"x": 35, "y": 0, "width": 40, "height": 20, "rotation": 90}
STUDIO_MIN = {"image": "a.jpg", "annotation_id": 1, "label": [STUDIO_BOX | {"labels": ["nut"]}]}
CREATEML = {"label": "nut", "coordinates": {"x": 30, "y": 20, "width": 40, "height": 10}}
TABLES = {
    "other names": ("Image Name,Category,x1,y1,x2,y2\na.jpg,nut,10,15,50,25", ALIGNED),
    "corners and angle": (
        "file,class,xmin,ymin,xmax,ymax,angle\na.jpg,nut,10,15,50,25,90",
        ROTATED,
    ),
    "radians": ("image,label,cx,cy,w,h,angle_rad\na.jpg,nut,30,20,40,10,1.5707963", ROTATED),
    "four corners": (
        f"image,label,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,nut,{QUAD.replace(' ', ',')}",
        ROTATED,
    ),
    "makesense": (
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "nut,10,15,40,10,a.jpg,100,50",
        ALIGNED,
    ),
    "old makesense": ("nut,10,15,40,10,a.jpg,100,50", ALIGNED),
    "retinanet": ("a.jpg,10,15,50,25,nut", ALIGNED),
    "open images": (
        "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,nut,1,.1,.5,.3,.5",
        ALIGNED,
    ),
    "code fence": (f"```csv\n{HEADER}a.jpg,nut,30,20,40,10,0\n```", ALIGNED),
    "a column per class": ("filename, bolt, nut\na.jpg, 0, 1", [50, 25, 100, 50, 0]),
    "via table": (
        "filename,region_shape_attributes,region_attributes\n"
        'a.jpg,"{""name"":""circle"",""cx"":30,""cy"":20,""r"":5}","{""class"":""nut""}"',
        [30, 20, 10, 10, 0],
    ),
}
ONE_OBJECT = {
    **{name: ({"x.csv": text}, box) for name, (text, box) in TABLES.items()},
    "voc from cvat": ({"a.xml": voc(BNDBOX + ROTATION)}, ROTATED),
    "dior-r": ({"a.xml": voc(f"<robndbox>{DIOR}</robndbox>")}, ROTATED),
    "closed ring": ({"x.json": coco(segmentation=[RING], attributes={"oriented": 1})}, ROTATED),
    "label studio": ({"x.json": studio(STUDIO_BOX | {"rectanglelabels": ["nut"]})}, ROTATED),
    "label apart": ({"x.json": studio(STUDIO_BOX, STUDIO_BOX | {"labels": ["nut"]})}, ROTATED),
    "studio polygon": (
        {"x.json": studio({"points": [[x, 2 * y] for x, y in CORNERS], "polygonlabels": ["nut"]})},
        ROTATED,
    ),
    "studio json-min": ({"x.json": [STUDIO_MIN]}, ROTATED),
    "via": ({"x.json": via(name="rect", x=10, y=15, width=40, height=10)}, ALIGNED),
    "via project": (
        {
            "x.json": {
                "_via_img_metadata": via(name="ellipse", cx=30, cy=20, rx=20, ry=5, theta=1.5707963)
            }
        },
        ROTATED,
    ),
    "create ml": ({"x.json": [{"image": "a.jpg", "annotations": [CREATEML]}]}, ALIGNED),
    "dlib": (
        {
            "x.xml": "<dataset><images><image file='a.jpg'><box top='15' left='10' width='40' "
            "height='10'><label>nut</label></box></image></images></dataset>"
        },
        ALIGNED,
    ),
    "ucas-aod": ({"a.txt": f"nut {QUAD} 90 25 0 10 40"}, ROTATED),
    "yolo tracked": ({"a.txt": YOLO + " 0.5 1", **NAMES}, ALIGNED),
    "yolo-obb tracked": ({"a.txt": "0 .35 0 .35 .8 .25 .8 .25 0 .5 1", **NAMES}, ROTATED),
    "yolo pose by flags": ({"a.txt": YOLO + " .2 .4 2 0 0 0", **NAMES}, ALIGNED),
    "yolo pose by place": ({"a.txt": "0 .8 .8 .1 .2 .78 .8 .82 .75", **NAMES}, [80, 40, 10, 10, 0]),
    "yolo outline": ({"a.txt": "0 .1 .3 .3 .3 .5 .3 .5 .5 .1 .5", **NAMES}, ALIGNED),
    "native": ({"x.csv": HEADER + "a.jpg,nut,30,20,40,10,-270"}, ROTATED),
    "moved native": ({"x.csv": HEADER + "C:\\old\\a.jpg,nut,30,20,40,10,0"}, ALIGNED),
    "corner table": (
        {"x.csv": "filename,class,xmin,ymin,xmax,ymax\nA.JPG,nut,10,15,50,25"},
        ALIGNED,
    ),
    "voc": ({"a.xml": voc()}, ALIGNED),
    "renamed voc": ({"a.xml": voc(head="<filename>IMG_1.jpg</filename>")}, ALIGNED),
    "robndbox": ({"b.xml": voc(ROBNDBOX, "<path>D:\\old\\a.jpg</path>")}, ROTATED),
    "coco": ({"x.json": coco(segmentation=[[10, 15, 10, 25, 50, 25, 50, 15]])}, ALIGNED),
    "rotated coco": ({"x.json": coco("/old/a.jpg", attributes={"rotation": 90})}, ROTATED),
    "cvat": (
        {"x.xml": cvat('<box label="nut" xtl="10" ytl="15" xbr="50" ybr="25" rotation="90"/>')},
        ROTATED,
    ),
    "cvat ellipse": (
        {"x.xml": cvat('<ellipse label="nut" cx="30" cy="20" rx="20" ry="5"/>')},
        ALIGNED,
    ),
    "labelme": ({"a.json": labelme("rectangle", [[50, 15], [10, 25]])}, ALIGNED),
    "rotated labelme": ({"a.json": labelme("oriented_rectangle", CORNERS)}, ROTATED),
    "polygon": ({"a.json": labelme("polygon", [*CORNERS, [30, 0]])}, [30, 20, 10, 40, 0]),
    "circle": ({"a.json": labelme("circle", [[30, 20], [33, 24]])}, [30, 20, 10, 10, 0]),
    "pascal": ({"a.txt": pascal()}, ALIGNED),
    "dota": ({"a.txt": "gsd:0.3\n35 0 35 40 25 40 25 0 nut 0"}, ROTATED),
    "yolo": ({"a.txt": YOLO, "classes.txt": "nut\n"}, ALIGNED),
    "yolo-obb": ({"a.txt": "0 .35 0 .35 .8 .25 .8 .25 0", "data.yaml": "names: [nut]"}, ROTATED),
    "yolo pose": ({"a.txt": YOLO + " 0 0 1 1", "d.yml": "kpt_shape: [2,2]\nnames: [nut]"}, ALIGNED),
}


@pytest.mark.parametrize("case", ONE_OBJECT)
def test_one_object_in_every_format(tmp_path, case):
    files, box = ONE_OBJECT[case]
    for folder in (tmp_path / "données/set", f"memory://{tmp_path.name}/set"):
        make(folder, {**files, "a.jpg": None, "README.txt": "About these labels"})
        for data in (".", *files.keys() - {"classes.txt"}):
            assert summary(folder, data) == {"a.jpg": [("nut", box)]}
        assert list_images(paths.join(str(folder), next(iter(files)))) == [f"{folder}/a.jpg"]


CLEAN = HEADER + "é/a.jpg,groß,1030.5,20.125,40,10,0\nb.jpg,,,,,,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("0.5", "0,5").replace("0.1", "0,1")
SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": SEMICOLONS,
    "thousands": "sep=;\n" + SEMICOLONS.replace("1030", "1.030"),
    "quoted thousands": CLEAN.replace("1030.5", '"1,030.5"'),
    "header case": CLEAN.replace(HEADER, HEADER.title().replace(",", ", ")),
    "title and gaps": "Labels, day 1\n\n" + CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "joined files": CLEAN.replace("b.jpg,,,,,,", HEADER + "b.jpg"),
    "index column": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("case", SAVED)
def test_tables_as_spreadsheets_save_them(tmp_path, case):
    make(tmp_path, {"x.csv": SAVED[case]})
    expected = {"é/a.jpg": [("groß", [1030.5, 20.125, 40, 10, 0])], "b.jpg": []}
    assert summary(tmp_path, "x.csv") == expected


def test_a_table_from_a_file_system_that_ignores_case(tmp_path):
    make(tmp_path, {"x.csv": HEADER + ".\\É.JPG\nb.jpg", "e\u0301.jpg": None, "b.png": None})
    assert list(summary(tmp_path, "x.csv")) == ["e\u0301.jpg", "b.jpg"]


def test_labels_stay_text_and_flat_boxes_are_kept(tmp_path):
    labels = ["NA", "007", "None", "👩‍🔧 ✅"]
    make(tmp_path, {"x.csv": HEADER + "".join(f"a.jpg,{label},1,1,5,0,0\n" for label in labels)})
    assert summary(tmp_path) == {"a.jpg": [(label, [1, 1, 5, 0, 0]) for label in labels]}


ENTITIES = '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + voc().replace("nut", "&b;")
BAD = [
    ("x.csv", HEADER + "\na.jpg,nut,1,one,1,1,0", "line 3: cy is 'one'"),
    ("x.csv", HEADER + "a.jpg,nut,1,1,nan,1,0", "line 2: width is 'nan'"),
    ("x.csv", HEADER + "a.jpg,nut,1,1,-1,1,0", "line 2: .*negative"),
    ("x.csv", HEADER + "a.jpg,,1,1,1,1,0", "line 2: .*no label"),
    ("x.csv", HEADER + "a.jpg,nut,1,5,1,1,1,0", "line 2: .*8 cells"),
    ("x.csv", HEADER + 'a.jpg,nut,"1,234",1,1,1,0', "line 2: .*decimals or thousands"),
    ("x.csv", HEADER + '"a.jpg,nut,1,1,1,1,0\nb.jpg,nut,1,1,1,1,0', "line 2: a quotation"),
    ("x.csv", HEADER.replace("angle", "angel"), "line 1: the column 'angle' is missing"),
    ("x.csv", HEADER + "a.jpg,nut,1,1,1,1,0\nThe end", "line 3: 'The end' is neither"),
    ("x.csv", "image,label,cx,cy,w,h,theta\na.jpg,nut,9,9,9,9,0.5", "degrees or radians"),
    ("x.csv", "image,kind,x1,y1,x2,y2\na.jpg,nut,1,1,9,9", "the column 'label' is missing"),
    ("x.csv", "a.jpg,50,20,10,10,nut", "line 1: .*add a header"),
    ("a.txt", YOLO + " 0.52", "line 1: the sixth number may be"),
    ("a.txt", YOLO + " -0.52", "line 1: .*four corners"),
    ("a.xml", voc(BNDBOX.replace("50", "?")), "line 3: <xmax>"),
    ("a.xml", voc(""), "line 2: .*neither"),
    ("a.xml", voc()[:-4], "line 3: .*not valid XML"),
    ("a.xml", ENTITIES, "entities"),
    ("x.xml", cvat('<box label="nut" xtl="1"/>'), "line 3: ytl is missing"),
    ("x.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ("x.json", coco(category_id=3), "annotation 1: .*category_id 3"),
    ("x.json", coco(bbox=5), "annotation 1"),
    ("a.json", '{"shapes": [\n}', "line 2: .*not valid JSON"),
    ("a.txt", f"{YOLO}\n0 0.3 0.4 0.4", "line 2: .*3 numbers"),
    ("a.txt", "0 300 200 40 10", "line 1: .*shares"),
    ("a.txt", YOLO.replace("0", "4", 1), "line 1: class 4 has no name"),
    ("a.txt", "gsd:1\n1 2 3 4 5 6 nut", "line 2: .*eight"),
    ("a.txt", pascal(box="(1, 2)"), "line 5"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[case[2] for case in BAD])
def test_a_bad_label_names_its_file_and_place(tmp_path, name, content, message):
    make(tmp_path, {name: content, "a.jpg": None, "classes.txt": "nut"})
    for data in (tmp_path, tmp_path / name):
        with pytest.raises(PhmError, match=f"{name}.*{message}"):
            load_dataset(data)


def test_an_annotation_above_the_limit_is_refused(tmp_path, monkeypatch):
    make(tmp_path, {"x.csv": CLEAN})
    monkeypatch.setattr(documents, "MAX_BYTES", 50)
    with pytest.raises(PhmError, match=r"x\.csv.*limit"):
        load_dataset(tmp_path / "x.csv")


NUT = [("nut", ALIGNED)]


def test_voc_splits_and_tags(tmp_path):
    tags = "<difficult>1</difficult><truncated>1</truncated><pose>Left</pose>"
    files = {"Annotations/a.xml": voc(BNDBOX + tags), "Annotations/b.xml": voc()}
    lists = {"trainval": "a\n", "test": "b\n", "nut_test": "a -1\nb  1\n", "bad": "a\nc\n"}
    files |= {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    make(tmp_path, {**files, "JPEGImages/a.jpg": None, "JPEGImages/b.jpg": None})
    assert summary(tmp_path) == {"JPEGImages/a.jpg": NUT}
    assert summary(tmp_path, split="test") == {"JPEGImages/b.jpg": NUT}
    assert summary(tmp_path, "ImageSets/Main/nut_test.txt") == summary(tmp_path, split="all")
    objects = load_dataset(tmp_path).images[0].objects
    assert (objects.difficult[0], objects.truncated[0], objects.poses[0]) == (True, True, "left")
    with pytest.raises(PhmError, match=r"bad\.txt, line 2: .*c\.xml"):
        summary(tmp_path, "ImageSets/Main/bad.txt")


def test_a_yolo_project_from_another_machine(tmp_path):
    project = "path: /old/set\ntrain: images/train\nval: images/val\ntest: gone\nnames: {0: no}"
    images = dict.fromkeys(
        f"images/{name}.jpg" for name in ("train/a", "train/b", "train/c", "val/a")
    )
    labels = {"labels/train/a.txt": YOLO, "labels/train/b.txt": "", "labels/val/a.txt": YOLO}
    make(tmp_path, {"data.yaml": project, **images, **labels})
    expected = {
        "images/train/a.jpg": [("no", ALIGNED)],
        "images/train/b.jpg": [],
        "images/train/c.jpg": [],
    }
    assert summary(tmp_path) == summary(tmp_path, "data.yaml") == expected
    assert summary(tmp_path, "images/train") == expected
    assert list(summary(tmp_path, split="test")) == ["images/val/a.jpg"]
    assert len(list_images(tmp_path / "data.yaml")) == 4
    make(tmp_path, {"labels/train/x.txt": YOLO, "labels/train/y.txt": YOLO})
    with pytest.raises(PhmError, match="2 images are missing"):
        training_set(tmp_path / "labels/train", None)


def test_the_layouts_of_coco_and_inria(tmp_path):
    files = {f"annotations/instances_{part}2017.json": coco() for part in ("train", "val")}
    make(tmp_path / "coco", {**files, "train2017/a.jpg": None, "val2017/a.jpg": None})
    assert summary(tmp_path / "coco") == {"train2017/a.jpg": NUT}
    assert summary(tmp_path / "coco", split="test") == {"val2017/a.jpg": NUT}
    for part in ("Train", "Test"):
        files = {
            "annotations/a.txt": pascal(f"{part}/pos/a.png"),
            "pos/a.png": None,
            "neg/b.png": None,
        }
        lists = {"annotations.lst": f"{part}/annotations/a.txt", "pos.lst": f"{part}/pos/a.png"}
        make(tmp_path / "inria" / part, files | lists)
    make(
        tmp_path / "inria", {"train_64x128_H96/neg/b.png": None, "96X160H96/Train/pos/a.png": None}
    )
    assert summary(tmp_path / "inria") == {"Train/pos/a.png": NUT, "Train/neg/b.png": []}
    assert summary(tmp_path / "inria", "Test") == {"Test/pos/a.png": NUT, "Test/neg/b.png": []}
    for name in ("annotations.lst", "pos.lst"):
        assert summary(tmp_path / "inria", f"Test/{name}") == {"Test/pos/a.png": NUT}


def test_test_labels_stay_out_of_training(tmp_path):
    make(
        tmp_path, {"a.jpg": None, "b.jpg": None, "labels.json": coco(), "test.json": coco("b.jpg")}
    )
    assert summary(tmp_path) == {"a.jpg": NUT}
    assert summary(tmp_path, split="test") == {"b.jpg": NUT}


def test_a_folder_per_class(tmp_path):
    make(tmp_path, dict.fromkeys(["train/train/a.jpg", "train/Background/b.jpg", "test/bus/c.jpg"]))
    expected = {
        "train/Background/b.jpg": [],
        "train/train/a.jpg": [("train", [50, 25, 100, 50, 0])],
    }
    assert summary(tmp_path) == summary(tmp_path, "train") == expected
    with pytest.raises(PhmError, match="no labels"):
        load_dataset(tmp_path / "test/bus")


def test_a_table_of_image_labels(tmp_path):
    rows = "a.jpg;nut\na.jpg;bolt\na.jpg;nut\nb.jpg;\nc.jpg;background\n"
    make(tmp_path, {"x.csv": f"Image;Label\n{rows}", **dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])})
    whole = [50, 25, 100, 50, 0]
    expected = {"a.jpg": [("bolt", whole), ("nut", whole)], "b.jpg": [], "c.jpg": []}
    assert summary(tmp_path) == summary(tmp_path, "x.csv") == expected
    make(tmp_path, {"x.csv": "image,label\nd.jpg,nut\ne.jpg,nut"})
    with pytest.raises(PhmError, match=r"d\.jpg.*e\.jpg"):
        training_set(tmp_path / "x.csv", None)
    for header in ("image,label,score", "image,label,region"):
        make(tmp_path, {"x.csv": f"{header}\na.jpg,nut,1"})
        with pytest.raises(PhmError, match="no labels were recognised"):
            load_dataset(tmp_path / "x.csv")


def test_empty_files_are_background_and_unlabelled_images_are_left_out(tmp_path, caplog):
    make(tmp_path, {"a.xml": voc(), "b.xml": "", "c.xml": "<annotation/>"})
    make(tmp_path, dict.fromkeys(f"{name}.jpg" for name in "abcd"))
    assert summary(tmp_path) == {"a.jpg": NUT, "b.jpg": [], "c.jpg": []}
    assert "d.jpg" in caplog.text


def test_ambiguity_is_an_error(tmp_path):
    make(tmp_path, {"a.jpg": None, "a.xml": voc(), "x.json": coco()})
    assert summary(tmp_path) == {"a.jpg": NUT}
    make(tmp_path, {"x.json": coco(bbox=[0, 0, 9, 9])})
    with pytest.raises(PhmError, match=r"a\.xml and x\.json label a\.jpg differently"):
        load_dataset(tmp_path)
    make(tmp_path, {"x.csv": HEADER + "/old/day1/a.jpg\n/old/day2/a.jpg"})
    with pytest.raises(PhmError, match=r"line 3: .*would both be"):
        load_dataset(tmp_path / "x.csv")


def test_labelme_with_its_image_inside(tmp_path):
    make(tmp_path, {"b.png": None})
    content = base64.b64encode((tmp_path / "b.png").read_bytes()).decode()
    make(tmp_path, {"a.json": labelme("polygon", CORNERS, imageData=content)})
    assert read_grey(load_dataset(tmp_path / "a.json").images[0].image).shape == (50, 100)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_land_on_the_object_after_exif_rotation(tmp_path, orientation):
    stored, exif = np.zeros((50, 100), np.uint8), Image.Exif()
    stored[15:25, 10:50], exif[274] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    rows, columns = np.nonzero(read_grey(tmp_path / "a.jpg") > 128)
    cx, cy = columns.mean() + 0.5, rows.mean() + 0.5
    size = "<size><width>100</width><height>50</height></size>"  # from a tool that ignores EXIF
    make(tmp_path, {"a.txt": f"0 {cx / 50} {cy / 100} 0.2 0.4", "a.xml": voc(head=size)})
    for name in ("a.txt", "a.xml"):
        assert summary(tmp_path, name)["a.jpg"][0][1] == [cx, cy, 10, 40, 0]
    make(tmp_path, {"a.xml": voc(ROBNDBOX, size)})
    *place, angle = summary(tmp_path, "a.xml")["a.jpg"][0][1]
    assert place == [cx, cy, 40, 10] and angle % 360 == (0 if orientation in (5, 8) else 180)


@pytest.mark.parametrize(
    ("name", "images", "objects"),
    [
        ("voc2007", 515, 1878),
        ("caltech", 600, 450),
        ("aircraft/train", 43, 407),
        ("formats/coco/datumaro-roboflow", 2, 2),
        ("formats/coco/fishstalkers-cvat-rotation", 20, 33),
        ("formats/coco/padilla", 100, 273),
        ("formats/csv/edje-cards", 67, 143),
        ("formats/cvat/datumaro/for_images", 2, 1),
        ("formats/cvat/docling-rotation", 3, 57),
        ("formats/cvat/padilla", 100, 273),
        ("formats/dota/datumaro-roboflow-yolov5obb", 2, 2),
        ("formats/dota/devkit", 3, 112),
        ("formats/dota/mmrotate", 2, 4),
        ("formats/labelme", 4, 16),
        ("formats/pascal-v1", 3, 4),
        ("formats/rolabelimg/cgvict", 4, 11),
        ("formats/voc/edje-cards", 2, 5),
        ("formats/yolo/datumaro", 6, 12),
        ("formats/yolo/datumaro/yolo/obj.data", 1, 2),
        ("formats/yolo/datumaro-roboflow", 2, 2),
        ("formats/yolo/padilla-darknet/obj.data", 2, 5),
        ("formats/yolo-obb/faobb-screws", 1, 2),
        ("formats/yolo-obb/roboflow-tennis", 1, 5),
    ],
)
def test_real_exports(data, name, images, objects):
    dataset = load_dataset(data / name)
    assert (len(dataset), sum(len(item.objects) for item in dataset)) == (images, objects)


@pytest.mark.parametrize(
    ("native", "restated"),
    [
        (".", "train.csv"),
        ("TestImages", "test-single.csv"),
        ("trueLocations_Scale.txt", "test-multi.csv"),
    ],
)
def test_uiuc_equals_its_restatement(data, native, restated):
    assert summary(data / "uiuc-cars", native) == summary(data / "uiuc-cars", restated)
