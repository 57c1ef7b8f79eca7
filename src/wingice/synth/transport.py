"""Single-threaded path tracing of ice, on Mitsuba's ray casting, BSDFs and emitter sampling.

Mitsuba's integrators cannot sample a light through a refracting surface, and need hundreds of samples per
pixel for ice. Here a scattered path exits the ice diffusely, which allows light sampling, so about ten
samples suffice.
"""

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from wingice.errors import SetupError
from wingice.synth.maths import Array, vec
from wingice.synth.raster import Camera, Mesh

ICE_REFRACTIVE_INDEX = 1.31
MAX_BOUNCES = 14
MIN_LLVM_VERSION = 19
"""Oldest tested LLVM. With LLVM 15, Mitsuba aborts the process."""

_BODY, _WING, _SHELL = 0, 1, 2
_SKY_ROWS = 128
_TURN, _TILT = np.meshgrid(
    np.arange(0.5, 2 * _SKY_ROWS) * np.pi / _SKY_ROWS, np.linspace(0, np.pi, _SKY_ROWS)
)
SKY_DIRECTIONS = np.stack(
    [np.sin(_TURN) * np.sin(_TILT), np.cos(_TILT), -np.cos(_TURN) * np.sin(_TILT)], dtype=np.float32
).reshape(3, -1)
"""The direction of each texel of Mitsuba's environment map."""


@dataclass
class Stage:
    camera: Camera
    solids: list[tuple[Mesh, bool]]
    """Pairs of (mesh, is_wing)."""
    material_maps: Array
    """Red, green, blue, metalness and roughness, as images projected on the solids from the camera."""
    environment: Array
    background: Array
    shells: list[Mesh] = field(default_factory=list)
    """Ice or liquid meshes. Coordinates: opacity and cover."""
    roughness: float = 0.03
    grain_m: float = 1
    """Five mean free paths in opaque ice; `tint` is the transmittance over this distance."""
    tint: Array = field(default_factory=lambda: vec(1, 1, 1))


@cache
def load_libraries() -> tuple[Any, Any, Any]:
    """Import and configure Mitsuba, Dr.Jit and the denoiser."""
    try:
        mi, dr, oidn = (import_module(name) for name in ("mitsuba", "drjit", "mitsuba_oidn"))
    except ImportError as error:
        raise SetupError(f"Path tracing needs Mitsuba: pip install 'wingice[trace]' ({error}).") from error
    if not dr.has_backend(dr.JitBackend.LLVM) or dr.detail.llvm_version()[0] < MIN_LLVM_VERSION:
        raise SetupError(
            f"Path tracing needs LLVM {MIN_LLVM_VERSION} or newer (on Debian, libllvm{MIN_LLVM_VERSION}). "
            "If it is installed, set DRJIT_LIBLLVM_PATH to its libLLVM file."
        )
    mi.set_variant("llvm_ad_rgb")
    dr.set_thread_count(1)
    return mi, dr, oidn


def _interleave_planes(planes: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(planes, 0, -1), np.float32)


def _dilate_mask(mask: Array) -> Array:
    return cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _build_scene(stage: Stage) -> Any:
    """Merge all meshes so that one compiled kernel serves every scene. `uv` is (surface kind, opacity)."""
    mi = load_libraries()[0]
    parts = [(mesh, _WING if is_wing else _BODY) for mesh, is_wing in stage.solids]
    vertices, faces, first = [], [], 0
    for mesh, kind in parts + [(shell, _SHELL) for shell in stage.shells]:
        marks = np.stack([np.full_like(mesh.coords[0], kind), mesh.coords[0] * (kind == _SHELL)])
        vertices.append(np.vstack([mesh.points, mesh.normals + 1e-9, marks]).reshape(8, -1))
        index = first + np.arange(marks[0].size, dtype=np.uint32).reshape(marks[0].shape)
        a = index[:-1, :-1][(_dilate_mask(_dilate_mask(mesh.coords[1] > 0.01)) | (kind != _SHELL))[:-1, :-1]]
        b, c = a + 1, a + index.shape[1]
        faces += [np.stack(corners)[:: int(mesh.handedness)] for corners in ((a, b, c), (c + 1, c, b))]
        first += index.size
    table, triangles = np.hstack(vertices), np.hstack(faces).T
    positions, normals, texcoords = (
        mi.TensorXf(_interleave_planes(rows)) for rows in np.split(table, (3, 6))
    )
    shape = mi.Mesh("", mi.TensorXu(np.ascontiguousarray(triangles)), positions, normals, texcoords)
    sky = {
        "type": "envmap",
        "bitmap": mi.Bitmap(_interleave_planes(stage.environment.reshape(3, _SKY_ROWS, -1))),
    }
    return mi.load_dict({"type": "scene", "all": shape, "sky": sky}, parallel=False)


def _materials(stage: Stage) -> list[Any]:
    """Return the BSDFs of skin, clear ice and opaque crust."""
    mi = load_libraries()[0]
    maps = {
        name: {
            "type": "bitmap",
            "data": mi.TensorXf(_interleave_planes(planes)),
            "raw": True,
            "wrap_mode": "clamp",
            "filter_type": "nearest",
        }
        for name, planes in zip(
            ("base_color", "metallic", "roughness"), np.split(stage.material_maps, (3, 4)), strict=True
        )
    }
    clear = {
        "type": "roughdielectric",
        "int_ior": ICE_REFRACTIVE_INDEX,
        "distribution": "ggx",
        "alpha": stage.roughness,
    }
    kinds = ({"type": "principled", **maps}, clear, {"type": "diffuse", "reflectance": 0.92})
    return [mi.load_dict(kind, parallel=False) for kind in kinds]


class _Tracer:
    def __init__(self, stage: Stage) -> None:
        self.mi, self.dr, _ = mi, dr, _ = load_libraries()
        self.scene, self.materials, camera = _build_scene(stage), _materials(stage), stage.camera
        self.width = camera.size[0]
        vectors = camera.position, *camera.axes, (*camera.size, camera.focal_px), stage.tint
        self.eye, self.right, self.down, self.forward, self.lens, self.tint = (
            mi.Vector3f([dr.opaque(mi.Float, float(value)) for value in np.ravel(vector)])
            for vector in vectors
        )
        self.grain_m = dr.opaque(mi.Float, stage.grain_m)  # Opaque numbers are not compiled into the kernel.

    def generate_rays(self, pixels: Array, dx: Any, dy: Any) -> Any:
        y, x = (self.mi.Float(part.astype(np.float32)) for part in np.divmod(pixels, self.width))
        across = self.right * (x + dx - self.lens.x / 2) + self.down * (y + dy - self.lens.y / 2)
        return self.mi.Ray3f(
            self.mi.Point3f(self.eye), self.dr.normalize(across + self.forward * self.lens.z)
        )

    def trace_paths(self, pixels: Array, seed: int) -> Array:
        """Trace one path per entry of `pixels`. Rows: radiance (3), first-hit albedo (3), hit flag."""
        mi, dr = self.mi, self.dr
        sampler = mi.load_dict({"type": "independent"})
        sampler.seed(dr.opaque(mi.UInt32, seed % 2**32), len(pixels))
        state = {
            "ray": self.generate_rays(pixels, sampler.next_1d(), sampler.next_1d()), "depth": mi.UInt32(0),
            "weight": mi.Color3f(1), "light": mi.Color3f(0), "albedo": mi.Color3f(0),
            "pdf": mi.Float(1), "scatters_per_m": mi.Float(1), "alive": mi.Bool(True),
            **{flag: mi.Bool(False) for flag in ("inside", "diffused", "hit", "tinted")},
        }  # fmt: skip
        _, state = dr.while_loop((sampler, state), lambda _, path: path["alive"], self._bounce)
        results = state["light"], state["albedo"], mi.Float(state["hit"])
        dr.eval(results)
        return np.asarray(np.nan_to_num(np.vstack([np.array(result) for result in results]), posinf=0))

    def _bounce(self, sampler: Any, path: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        mi, dr, sky = self.mi, self.dr, self.scene.environment()
        ray, depth, inside, diffused = (path[name] for name in ("ray", "depth", "inside", "diffused"))
        hit = self.scene.ray_intersect(ray)
        escaped, escape = ~hit.is_valid(), mi.DirectionSample3f(self.scene, hit, hit)
        escape.d = ray.d
        skylight = (
            sky.eval(hit, escaped) * path["pdf"] / (path["pdf"] + sky.pdf_direction(hit, escape, escaped))
        )
        light = path["light"] + dr.select(escaped & (depth > 0), path["weight"] * skylight, 0)

        free_m = -dr.log(1 - sampler.next_1d()) / path["scatters_per_m"]
        scatters = inside & ~escaped & (free_m < hit.t) & (depth < MAX_BOUNCES - 5)
        grains = dr.minimum(dr.minimum(free_m, hit.t) / self.grain_m + 0.3, 3)
        weight = path["weight"] * dr.select(inside, dr.power(mi.Color3f(self.tint), grains), 1)

        surface, white, entering = ~escaped & ~scatters, mi.Float(hit.uv.y), hit.wi.z > 0
        on_shell, on_skin = surface & (hit.uv.x > _SHELL - 0.5), surface & (hit.uv.x < _SHELL - 0.5)
        crust, leaving = sampler.next_1d() < white**4 * 0.8, diffused | (depth > MAX_BOUNCES - 4)
        matt = on_shell & dr.select(entering, crust, leaving)
        glassy, offset = on_shell & ~matt, hit.p - self.eye
        flat = mi.Point2f(dr.dot(offset, self.right) / self.lens.x, dr.dot(offset, self.down) / self.lens.y)
        hit.uv = flat * self.lens.z / dr.maximum(dr.dot(offset, self.forward), 1e-3) + 0.5
        hit.wi.z = dr.select(glassy, hit.wi.z, dr.abs(hit.wi.z))

        lamp, lamplight = sky.sample_direction(hit, sampler.next_2d(), surface)
        to_lamp, lobe, square = hit.to_local(lamp.d), sampler.next_1d(), sampler.next_2d()
        context = mi.BSDFContext(mi.TransportMode.Importance)
        evaluated: Any = None
        for material, where in zip(self.materials, (on_skin, glassy, matt), strict=True):
            new = material.eval_pdf_sample(context, hit, to_lamp, lobe, square, where)
            evaluated = dr.select(where, new, evaluated or new)
        value, pdf, sample, gain = evaluated
        lit = (on_shell | (on_skin & ~inside)) & (to_lamp.z > 0) & (dr.max(value) > 1e-4)
        lit &= ~self.scene.ray_test(hit.spawn_ray(lamp.d), lit)
        light += dr.select(lit, weight * value * lamplight * lamp.pdf / (lamp.pdf + pdf), 0)

        # 40% of diffuse light is internally reflected back to the paint, which darkens wet paint.
        dull = surface & mi.has_flag(sample.sampled_type, mi.BSDFFlags.Diffuse)
        gain *= dr.select(inside & on_skin & dull, 0.6 / (1 - 0.4 * dr.minimum(gain, 1)), 1)
        weight *= dr.select(scatters, 1, gain)
        onward, anywhere = hit.spawn_ray(hit.to_world(sample.wo)), mi.warp.square_to_uniform_sphere(square)
        albedo = dr.select(on_skin, self.materials[0].eval_features(hit, on_skin).diffuse_albedo, 0.8)
        inside = dr.select(on_shell, sample.wo.z < 0, inside)
        density = 5 * dr.maximum(white, 0.01) ** 2.5 / self.grain_m
        return sampler, {
            "ray": dr.select(scatters, mi.Ray3f(ray(free_m), anywhere), onward), "depth": depth + 1,
            "weight": weight, "light": light, "albedo": dr.select(path["tinted"], path["albedo"], albedo),
            "pdf": dr.select(scatters, dr.inv_four_pi, sample.pdf),
            "scatters_per_m": dr.select(on_shell & entering, density, path["scatters_per_m"]),
            "alive": ~escaped & (depth < MAX_BOUNCES) & (dr.max(weight) > 0.02) & (inside | on_shell | (depth < 3)),
            "inside": inside, "diffused": diffused | scatters | dull, "hit": path["hit"] | ~escaped,
            "tinted": path["tinted"] | ~glassy,
        }  # fmt: skip


def render_stage(stage: Stage, seed: int) -> tuple[Array, Array, Array]:
    """Return radiance (3, height, width), and the masks of primary hits on a wing and on a shell."""
    (_, dr, oidn), tracer, shape = load_libraries(), _Tracer(stage), stage.background.shape[1:]
    all_pixels = np.arange(stage.background[0].size)
    first = tracer.scene.ray_intersect(tracer.generate_rays(all_pixels, 0.5, 0.5))
    first_hits = dr.select(first.is_valid(), first.uv.x, -1), dr.select(first.is_valid(), first.sh_frame.n, 0)
    dr.eval(first_hits)
    kind, normals = (
        np.rint(np.array(first_hits[0])).reshape(shape),
        np.array(first_hits[1]).reshape(3, *shape),
    )
    solid, coated = kind >= _BODY, kind == _SHELL
    counts = np.where(_dilate_mask(~solid), 8, 3) * _dilate_mask(solid)
    counts[_dilate_mask(coated)] = np.clip(5 * all_pixels.size // (coated.sum() + 1), 10, 40)
    counts[0, 0] += 1  # Dr.Jit requires at least one path.
    pixels = np.repeat(all_pixels, counts.ravel())
    samples = np.minimum(
        tracer.trace_paths(pixels, seed), max(stage.environment.mean() * 50, 1)
    )  # Clamp outliers.
    samples[3:6] *= samples[6]
    means = np.stack(
        [np.bincount(pixels, row, all_pixels.size).reshape(shape) for row in samples]
    ) / np.maximum(counts, 1)
    radiance = means[:3] + stage.background * (1 - means[6])
    albedo = means[3:6] + np.clip(stage.background, 0, 1) * (1 - means[6])
    smooth = oidn.denoise(
        *map(_interleave_planes, (radiance, albedo, normals)), hdr=True, quality=oidn.Quality.High
    )
    return np.where(_dilate_mask(solid), np.moveaxis(smooth, 2, 0), stage.background), kind >= _WING, coated
