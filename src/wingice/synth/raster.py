"""A vectorised scan-line rasteriser for grids of quadrilaterals, with a depth buffer."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from wingice.synth.maths import Array, dot, normalize, vec

NEAR_M = 0.01
FAR_M = 1e6


def _cross(a: Array, b: Array) -> Array:
    return np.stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


@dataclass(frozen=True)
class Camera:
    position: Array
    axes: Array
    """Rows: right, down, forward."""
    focal_px: float
    size: tuple[int, int]
    centre_px: tuple[float, float]

    @classmethod
    def look_at(
        cls, position: Array, target: Array, fov_deg: float, size: tuple[int, int], roll_deg: float = 0
    ) -> Camera:
        """`fov_deg` spans the longer side."""
        forward = normalize(target - position)
        right = normalize(_cross(forward, vec(1e-4, 0, 1)))
        down = _cross(forward, right)
        cos, sin = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
        axes = np.hstack([right * cos + down * sin, down * cos - right * sin, forward]).T
        focal_px = max(size) / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(position, axes, focal_px, size, ((size[0] - 1) / 2, (size[1] - 1) / 2))

    def crop(self, left: int, top: int, right: int, bottom: int) -> Camera:
        centre_px = (self.centre_px[0] - left, self.centre_px[1] - top)
        return replace(self, size=(right - left, bottom - top), centre_px=centre_px)

    def project(self, points: Array) -> tuple[Array, Array, Array]:
        """Return the column, row and depth of (3, n) points. Pixel centres have integer coordinates."""
        x, y, depth = self.axes @ (points - self.position)
        scale = self.focal_px / np.maximum(depth, NEAR_M)
        return x * scale + self.centre_px[0], y * scale + self.centre_px[1], depth

    @cached_property
    def rays(self) -> Array:
        """(3, pixels), each of unit depth."""
        x, y = (
            (np.arange(self.size[i], dtype=np.float32) - self.centre_px[i]) / self.focal_px for i in (0, 1)
        )
        right, down, forward = self.axes[:, :, None, None]
        return np.asarray(right * x + (down * y[:, None] + forward)).reshape(3, -1)


@dataclass(frozen=True)
class Mesh:
    points: Array
    """(3, rows, columns)."""
    coords: Array
    """(up to 3, rows, columns): texture coordinates, and anything else to interpolate."""
    normals: Array
    handedness: float

    @classmethod
    def from_grid(cls, points: Array, coords: Array, outward: Array | None = None) -> Mesh:
        """Build a mesh whose normals face `outward` (default: away from the centroid of each row)."""
        points = points.astype(np.float32)
        normals = _cross(np.gradient(points, axis=2), np.gradient(points, axis=1))
        if outward is None:
            outward = points - points.mean(axis=2, keepdims=True)
        handedness = 1.0 if dot(normals, outward).sum() > 0 else -1.0
        return cls(points, coords, normalize(normals) * handedness, handedness)


@dataclass(frozen=True)
class Fragments:
    """G-buffer: attributes of the nearest surface at each pixel."""

    mesh: Array
    """Index of the mesh, or -1."""
    depth_m: Array
    normals: Array
    coords: Array


def _expand_runs(lengths: Array) -> tuple[Array, Array]:
    """For concatenated runs of `lengths`, return each element's run index and its offset in the run."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]


class _Triangles:
    """The visible front-facing triangles. All meshes share one vertex atlas, with one row per mesh row."""

    def __init__(self, meshes: list[Mesh], camera: Camera) -> None:
        self.camera = camera
        self.stride = stride = max(mesh.points.shape[2] for mesh in meshes)
        self.mesh_of_row = np.repeat(np.arange(len(meshes)), [mesh.points.shape[1] for mesh in meshes])
        projected = np.zeros((3, len(self.mesh_of_row), stride), np.float32)
        facing = np.zeros(projected.shape[1:], np.float32)
        row = 0
        for mesh in meshes:
            _, rows, columns = mesh.points.shape
            flat = camera.project(mesh.points.reshape(3, -1))
            projected[:, row : row + rows, :columns] = np.reshape(flat, (3, rows, columns))
            facing[row : row + rows - 1, : columns - 1] = mesh.handedness
            row += rows
        quads = np.flatnonzero(facing)
        first = np.concatenate([quads, quads + stride + 1])
        sign = np.repeat([1, -1], len(quads))
        corners = np.stack([first, first + sign, first + sign * stride])
        x, y, depth = (plane.take(corners) for plane in projected)
        area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
        box = np.stack([
            np.maximum(np.ceil(x.min(0)), 0), np.minimum(np.floor(x.max(0)), camera.size[0] - 1),
            np.maximum(np.ceil(y.min(0)), 0), np.minimum(np.floor(y.max(0)), camera.size[1] - 1),
        ])  # fmt: skip
        front = area * np.tile(facing.take(quads), 2) < -1e-6
        keep = np.flatnonzero(front & (depth.min(0) > NEAR_M) & (box[0] <= box[1]) & (box[2] <= box[3]))
        x, y, depth, self.box = (values.take(keep, 1) for values in (x, y, depth, box))
        self.first, self.sign, self.x, self.y = first[keep], sign[keep].astype(np.float32), x[0], y[0]
        self.inverse_depth = 1 / depth
        # The weights of corners 1 and 2 are linear in the offset from corner 0.
        self.per_x = np.stack([y[2] - y[0], y[0] - y[1]]) / area[keep]
        self.per_y = np.stack([x[0] - x[2], x[1] - x[0]]) / area[keep]

    def find_nearest(self) -> tuple[Array, Array]:
        """Return, per pixel, the nearest triangle's index and its inverse depth (0 for none)."""
        width, height = self.camera.size
        owner, offset = _expand_runs((self.box[3] - self.box[2] + 1).astype(np.intp))
        left, right, top, _ = self.box.take(owner, 1)
        row, x0 = top + offset.astype(np.float32), self.x[owner]
        a, c = self.per_x.take(owner, 1), self.per_y.take(owner, 1) * (row - self.y[owner])
        for slope, level in ((a[0], c[0]), (a[1], c[1]), (-a[0] - a[1], 1 - c[0] - c[1])):
            crossing = x0 - level / np.where(slope == 0, 1e-12, slope)
            left = np.where(slope >= 0, np.maximum(left, np.ceil(crossing - 2e-3)), left)
            right = np.where(slope < 0, np.minimum(right, np.floor(crossing + 2e-3)), right)
        lengths = np.maximum(right - left + 1, 0).astype(np.intp)
        left = np.minimum(left, width)
        near = self.inverse_depth.take(owner, 1)
        rise = near[1:] - near[0]
        start = near[0] + (rise * np.clip(a * (left - x0) + c, 0, 1)).sum(0)
        span, offset = _expand_runs(lengths)
        inverse_depth = start[span] + (rise * a).sum(0)[span] * offset.astype(np.float32)
        # Positive floats sort like their bits, so one maximum finds both the depth and its triangle.
        keys = inverse_depth.view(np.int32).astype(np.int64) << 32 | owner[span]
        best = np.zeros(width * height, np.int64)
        np.maximum.at(best, (row.astype(np.intp) * width + left.astype(np.intp))[span] + offset, keys)
        return best & 0xFFFFFFFF, (best >> 32).astype(np.int32).view(np.float32)


def render_depth_map(meshes: list[Mesh], camera: Camera) -> Array:
    _, inverse_depth = _Triangles(meshes, camera).find_nearest()
    return np.asarray(1 / np.maximum(inverse_depth, 1 / FAR_M)).reshape(camera.size[::-1])


def rasterise(meshes: list[Mesh], camera: Camera) -> Fragments:
    width, height = camera.size
    triangles = _Triangles(meshes, camera)
    triangle_index, inverse_depth = triangles.find_nearest()
    pixels = np.flatnonzero(inverse_depth > 0)
    hit = triangle_index[pixels]
    row = pixels // width
    dx = (pixels - row * width).astype(np.float32) - triangles.x[hit]
    dy = row.astype(np.float32) - triangles.y[hit]
    weights = triangles.per_x.take(hit, 1) * dx + triangles.per_y.take(hit, 1) * dy
    weights = np.clip(weights * triangles.inverse_depth[1:].take(hit, 1) / inverse_depth[pixels], 0, 1)
    weights *= triangles.sign[hit]
    atlas_row, atlas_column = np.divmod(triangles.first, triangles.stride)
    maps = np.zeros((2, height * width), np.float32)
    maps[0][pixels] = atlas_column.astype(np.float32)[hit] + weights[0]
    maps[1][pixels] = atlas_row.astype(np.float32)[hit] + weights[1]
    index = np.full(height * width, -1, np.int16)
    index[pixels] = triangles.mesh_of_row[atlas_row][hit]

    atlas = np.zeros((3 + max(len(m.coords) for m in meshes), len(triangles.mesh_of_row), triangles.stride))
    atlas, top = atlas.astype(np.float32), 0
    for mesh in meshes:
        count, rows, columns = mesh.coords.shape
        atlas[:3, top : top + rows, :columns] = mesh.normals
        atlas[3 : 3 + count, top : top + rows, :columns] = mesh.coords
        top += rows
    map_x, map_y = maps.reshape(2, height, width)
    planes = np.empty((len(atlas), height, width), np.float32)
    for source, plane in zip(atlas, planes, strict=True):
        cv2.remap(source, map_x, map_y, cv2.INTER_LINEAR, plane, cv2.BORDER_REPLICATE)
    depth_m = 1 / np.maximum(inverse_depth, 1 / FAR_M)
    return Fragments(index.reshape(height, width), depth_m.reshape(height, width), planes[:3], planes[3:])
