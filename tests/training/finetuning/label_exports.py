"""One set of labels, written in the layout of each labelling tool."""

import base64
import io
import json

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 80, 50
# Edges that are level, upright or at 45 degrees, where every rasteriser agrees. The ice is listed first.
ICE = [(10, 10), (30, 10), (40, 20), (40, 30), (10, 30)]
WING = [(20, 5), (70, 5), (70, 45), (20, 45)]
SHAPES = {"run1_01": [("ice", ICE), ("wing", WING)], "run2_01": [("wing", WING)]}
VOC_COLOURS = [0, 0, 0, 128, 0, 0, 0, 128, 0]


def draw_labels(shapes, values=None):
    image = Image.new("L", (WIDTH, HEIGHT))
    for name, points in reversed(shapes):
        ImageDraw.Draw(image).polygon(points, (values or {"wing": 1, "ice": 2})[name])
    return np.array(image)


def write_file(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def make_image():
    return Image.new("RGB", (WIDTH, HEIGHT), (90, 100, 110))


def write_images(directory, suffix=".jpg"):
    for stem in SHAPES:
        write_file(directory / f"{stem}{suffix}", make_image())


def encode_png_base64(image):
    image.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def make_labelme_document(stem, shapes, **fields):
    shapes = [
        each if isinstance(each, dict) else {"label": each[0], "points": each[1], "shape_type": "polygon"}
        for each in shapes
    ]
    size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return {
        "version": "5.5.0",
        "shapes": shapes,
        "imagePath": f"{stem}.jpg",
        "imageData": None,
        **size,
        **fields,
    }


def write_labelme(root):
    write_images(root / "imgs")
    for stem, shapes in SHAPES.items():
        write_file(
            root / "labels" / f"{stem}.json",
            make_labelme_document(stem, shapes, imagePath=f"..\\imgs\\{stem}.jpg"),
        )


def write_labelme_with_embedded_images_and_masks(root):
    for stem, shapes in SHAPES.items():
        masks = [
            {
                "label": name.title(),
                "shape_type": "mask",
                "points": [[8.0, 4.0], [WIDTH - 1, HEIGHT - 1]],
                "mask": encode_png_base64(Image.fromarray(draw_labels([(name, points)])[4:, 8:].clip(0, 1))),
            }
            for name, points in shapes
        ]
        write_file(
            root / f"{stem}.json",
            make_labelme_document(stem, masks, imageData=encode_png_base64(make_image())),
        )


def _write_coco(root, segmentation, file="annotations/instances_default.json", images="images/default"):
    write_images(root / images)
    ids = {"ice": 7, "wing": 3}
    write_file(
        root / file,
        {
            "categories": [
                {"id": 0, "name": "my-project"},
                {"id": 7, "name": "Icing"},
                {"id": 3, "name": "airfoil"},
            ],
            "images": [
                {"id": index, "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT}
                for index, stem in enumerate(SHAPES)
            ],
            "annotations": [
                {"image_id": index, "category_id": ids[name], "segmentation": segmentation(name, points)}
                for index, shapes in enumerate(SHAPES.values())
                for name, points in shapes
            ],
        },
    )


def write_coco_polygons(root):
    _write_coco(root, lambda name, points: [np.ravel(points).tolist()])


def write_coco_from_roboflow(root):
    _write_coco(
        root, lambda name, points: [np.ravel(points).tolist()], "train/_annotations.coco.json", "train"
    )
    write_file(root / "README.roboflow.txt", "This dataset was exported via roboflow.com")


def write_coco_compressed_run_lengths(root):
    def encode_mask(name, points):
        lengths = coco_mask.encode(np.asfortranarray(draw_labels([(name, points)]).clip(0, 1)))
        return lengths | {"counts": lengths["counts"].decode()}

    _write_coco(root, encode_mask)


def encode_run_lengths(flat):
    return np.diff(np.flatnonzero(np.diff(flat > 0, prepend=False, append=flat[-1] == 0)), prepend=0).tolist()


def write_coco_plain_run_lengths(root):
    _write_coco(
        root,
        lambda *shape: {
            "size": [HEIGHT, WIDTH],
            "counts": encode_run_lengths(draw_labels([shape]).ravel("F")),
        },
    )


def _format_cvat_polygon(points, attributes):
    return f'<polygon {attributes} points="{";".join(f"{x:.2f},{y:.2f}" for x, y in points)}" z_order="0"/>'


def _write_cvat(root, element):
    write_images(root / "images")
    images = "".join(
        f'<image id="0" name="{stem}.jpg" width="{WIDTH}" height="{HEIGHT}"><tag label="checked"/>'
        f"{''.join(element(*shape) for shape in shapes)}</image>"
        for stem, shapes in SHAPES.items()
    )
    write_file(root / "annotations.xml", f"<annotations><version>1.1</version><meta/>{images}</annotations>")


def write_cvat_polygons(root):
    _write_cvat(root, lambda name, points: _format_cvat_polygon(points, f'label="{name}"'))


def write_cvat_brush_and_box(root):
    lengths = ", ".join(map(str, encode_run_lengths(draw_labels([("ice", ICE)])[10:31, 10:41].ravel())))
    elements = {
        "ice": f'<mask label="ice" rle="{lengths}" left="10" top="10" width="31" height="21"/>',
        "wing": '<box label="wing" xtl="25" ytl="0" xbr="65" ybr="50" rotation="90"/>',
    }
    _write_cvat(root, lambda name, points: elements[name])


def write_cvat_video_tracks(root):
    for frame in (0, 1):
        write_file(root / "images" / f"frame_{frame:06d}.PNG", make_image())
    tracks = "".join(
        f'<track label="{name}">'
        + "".join(
            _format_cvat_polygon(points, f'frame="{frame}" outside="{is_outside}"')
            for frame, is_outside in enumerate(outside)
        )
        + "</track>"
        for name, points, outside in (("ice", ICE, (0, 1)), ("wing", WING, (0, 0)))
    )
    write_file(root / "annotations.xml", f"<annotations>{tracks}</annotations>")


def _format_voc_polygon(points):
    corners = (
        f"<x{n}>{x + 1}</x{n}><y{n}>{y + 1}</y{n}>" for n, (x, y) in enumerate(points, 1)
    )  # VOC counts from 1
    return f"<polygon>{''.join(corners)}</polygon>"


def _write_voc(root, polygons):
    write_images(root / "JPEGImages")
    for stem, shapes in SHAPES.items():
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
            + (_format_voc_polygon(points) if polygons else "")
            + "</object>"
            for name, points in shapes
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        write_file(root / "Annotations" / f"{stem}.xml", f"<annotation>{size}{objects}</annotation>")


def write_voc_polygons(root):
    _write_voc(root, polygons=True)


def write_voc_boxes(root):
    _write_voc(root, polygons=False)


def _make_palette_mask(shapes, values):
    image = Image.fromarray(draw_labels(shapes, values))
    image.putpalette(VOC_COLOURS)
    return image


def write_voc_masks_from_cvat(root):
    write_voc_boxes(root)
    write_file(
        root / "labelmap.txt",
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nice:128,0,0::\nwing:0,128,0::\n",
    )
    write_file(root / "ImageSets/Segmentation/default.txt", "\n".join(SHAPES))
    for stem, shapes in SHAPES.items():
        for directory in ("SegmentationClass", "SegmentationObject"):
            write_file(
                root / directory / f"{stem}.png",
                _make_palette_mask(shapes, {"ice": 1, "wing": 2}).convert("RGB"),
            )


def write_voc_masks_from_labelme(root):
    write_images(root / "JPEGImages")
    write_images(root / "SegmentationClassVisualization")
    write_file(root / "class_names.txt", "_background_\nice\nwing")
    for stem, shapes in SHAPES.items():
        write_file(
            root / "SegmentationClass" / f"{stem}.png", _make_palette_mask(shapes, {"ice": 1, "wing": 2})
        )


def write_yolo(root):
    write_file(root / "data.yaml", "train: images/train\nval: images/val\nnames:\n  0: Ice\n  1: wing\n")
    for part, (stem, shapes) in zip(("train", "val"), SHAPES.items(), strict=True):
        write_file(root / "images" / part / f"{stem}.jpg", make_image())
        lines = [
            " ".join([str(int(name == "wing")), *(f"{x / WIDTH:.6f} {y / HEIGHT:.6f}" for x, y in points)])
            for name, points in shapes
        ]
        write_file(root / "labels" / part / f"{stem}.txt", "\n".join(lines) + "\n")


def write_masks_numbered(root):
    write_images(root / "images", ".png")
    for stem, shapes in SHAPES.items():
        write_file(root / "masks" / f"{stem}.png", Image.fromarray(draw_labels(shapes)))


def write_masks_with_a_palette(root):
    write_images(root)
    for stem, shapes in SHAPES.items():
        write_file(root / f"{stem}.png", _make_palette_mask(shapes, None))


def write_masks_from_roboflow(root):
    write_images(root / "train")
    write_file(root / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, ice\n2, wing")
    for stem, shapes in SHAPES.items():
        write_file(
            root / "train" / f"{stem}_mask.png", Image.fromarray(draw_labels(shapes, {"ice": 1, "wing": 2}))
        )


LAYOUTS = [
    write_labelme,
    write_labelme_with_embedded_images_and_masks,
    write_coco_polygons,
    write_coco_from_roboflow,
    write_coco_compressed_run_lengths,
    write_coco_plain_run_lengths,
    write_cvat_polygons,
    write_cvat_brush_and_box,
    write_cvat_video_tracks,
    write_voc_polygons,
    write_voc_masks_from_cvat,
    write_voc_masks_from_labelme,
    write_yolo,
    write_masks_numbered,
    write_masks_with_a_palette,
    write_masks_from_roboflow,
]
