"""Frames of growing ice from a fixed camera."""

from dataclasses import replace

import cv2
import numpy as np

from wingice.errors import InvalidInput
from wingice.synth.effects import add_sensor_noise
from wingice.synth.ice import RESERVED_ICE_KINDS, Deposit
from wingice.synth.labels import LabelledImage, check_name, check_size, get_ice_tag
from wingice.synth.lighting import LIGHTS, RESERVED_LIGHTS
from wingice.synth.maths import choose_uniform, choose_weighted
from wingice.synth.scene import Scene
from wingice.synth.skin import RESERVED_SURFACES, SURFACES
from wingice.synth.stills import check_style
from wingice.synth.variants import choose_variant
from wingice.synth.views import VIEWS


class Sequence:
    """Renders the scene once; each frame composites only the ice.

    `reserved` selects a section, surface, light and ice kind that no training image has. Each `run` has the
    same scene and ice kind, but a different deposit. `cluttered` adds the hardware, marks, lighting and ice
    variants of `picture`.
    """

    def __init__(
        self,
        seed: int,
        size: tuple[int, int] = (640, 360),
        view: str = "tunnel_front",
        *,
        ice: str | None = None,
        light: str | None = None,
        surface: str | None = None,
        reserved: bool = False,
        run: int = 0,
        cluttered: bool = False,
    ) -> None:
        check_size(size)
        check_name("view", view, [name for name in VIEWS if name != "no_wing"])
        check_style(ice, light, surface)
        choices, scenery, icing = np.random.default_rng([seed, 1]).spawn(3)
        if run:
            icing = np.random.default_rng([seed, 3, run])
        parked = view in ("stand", "ramp", "aircraft")
        if reserved:
            drawn = [
                RESERVED_ICE_KINDS[parked],
                choose_uniform(choices, RESERVED_LIGHTS),
                choose_uniform(choices, RESERVED_SURFACES),
            ]
        else:
            kinds = ("frost", "snow") if parked else ("rime", "rime", "mixed", "glaze", "horns")
            drawn = [
                choose_uniform(choices, kinds),
                choose_weighted(choices, LIGHTS),
                choose_weighted(choices, SURFACES),
            ]
        kind, light, surface = ice or drawn[0], light or drawn[1], surface or drawn[2]
        self.tags = {"view": view, "ice": kind, "light": light, "surface": surface, "look": "fixed"}
        self._seed, self._noise = (seed, run), choices.uniform(1, 3)
        clutter = np.random.default_rng([seed, 4]) if cluttered else None
        self._scene = Scene(scenery, size, view, light, surface, reserved=reserved, clutter=clutter)
        self._ice = None
        if kind != "none":
            deposit = Deposit.random(icing, kind, self._scene.pixel_size)
            self._ice = replace(deposit, thickness=max(deposit.thickness, icing.uniform(0.02, 0.05)))
            if cluttered:
                self._ice = choose_variant(icing, self._ice, view == "tunnel_side")

    def _get_deposit(self, progress: float) -> Deposit | None:
        if not 0 <= progress <= 1:
            raise InvalidInput(f"progress is {progress}, outside 0 to 1.")
        return self._ice.with_progress(float(progress)) if self._ice and progress > 0 else None

    def frame(self, progress: float, index: int = 0) -> LabelledImage:
        """Render the frame at `progress` in [0, 1], where 0 is ice-free. `index` seeds the sensor noise."""
        scene, ice = self._scene, self._get_deposit(progress)
        radiance, labels = scene.render_deposit(ice) if ice else (scene.radiance, scene.labels.copy())
        rgb = add_sensor_noise(
            scene.expose_radiance(radiance), np.random.default_rng([*self._seed, index]), self._noise
        )
        return LabelledImage(rgb, labels, self.tags | {"ice": get_ice_tag(labels, self.tags["ice"])})

    def thickness_px(self, progress: float) -> float:
        """Return the maximum distance from ice to the clean outline in a side view, computed from the mesh."""
        if self.tags["view"] != "tunnel_side":
            raise InvalidInput(f"Thickness in pixels needs the view tunnel_side, not {self.tags['view']}.")
        ice = self._get_deposit(progress)
        if ice is None:
            return 0.0
        camera, wing = self._scene.camera, self._scene.shot.airframe.wings[0]
        outline = np.column_stack(camera.project(wing.build_mesh().points[:, -2])[:2]).astype(np.float32)
        x, y, _ = camera.project(self._scene.build_ice_meshes(ice)[0].points.reshape(3, -1))
        points = zip(x.tolist(), y.tolist(), strict=True)
        return max(0.0, *(-cv2.pointPolygonTest(outline, point, True) for point in points))
