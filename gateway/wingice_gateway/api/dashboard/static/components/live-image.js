// A camera's latest frame. Frames are loaded only while the image is near the viewport.

import { h, setText } from "../core/dom.js";
import { formatDuration } from "../core/format.js";
import { buildResourcePath, buildUrl } from "../core/request.js";
import { createRegionImage } from "./region-image.js";

const RETRY_DELAY_MS = 2000;
const STALE_LOAD_MS = 5000;
// Thumbnails refresh less often, unless the verdict changes, to limit mobile data use.
const THUMBNAIL_MAX_WIDTH_PX = 120;
const THUMBNAIL_REFRESH_MS = 5000;

const visibilityCallbacks = new WeakMap();
const visibilityObserver = new IntersectionObserver(
  (entries) => entries.forEach((entry) => visibilityCallbacks.get(entry.target)(entry)),
  { rootMargin: "50%" },
);

function formatFrameAge({ age_s: ageSeconds, reasons }) {
  if (ageSeconds == null || reasons.includes("frozen_feed")) return "";
  return ageSeconds < 2 ? "< 2 s ago" : `${formatDuration(ageSeconds)} ago`;
}

export function createLiveImage(cameraName) {
  const regionImage = createRegionImage({ alt: "", hidden: true });
  const { element, image } = regionImage;
  const [cover, sourceChip, ageChip] = ["cover", "chip source", "chip age"].map((className) => h("span", { class: className }));
  element.append(cover, sourceChip, ageChip);
  let isVisible = false;
  let latest = null; // the arguments of the last update
  let refreshIntervalMs = 0;
  let requestedFrameAt = null;
  let requestedVerdict = null;
  let requestedAtMs = 0;
  let hasFailed = false;

  function render() {
    if (!isVisible || !latest) return;
    const { camera, isDisconnected } = latest;
    const elapsedMs = performance.now() - requestedAtMs;
    const isRefreshDue = elapsedMs >= refreshIntervalMs || camera.verdict !== requestedVerdict;
    const needsLoad = hasFailed ? elapsedMs > RETRY_DELAY_MS : isRefreshDue && camera.frame_at !== requestedFrameAt;
    if (needsLoad && camera.frame_at && image.complete && !isDisconnected && !document.hidden) {
      [requestedFrameAt, requestedVerdict, requestedAtMs] = [camera.frame_at, camera.verdict, performance.now()];
      image.src = buildUrl(buildResourcePath("pictures", cameraName), { at: requestedFrameAt });
    }
    const isLoadStalled = !image.complete && performance.now() - requestedAtMs > STALE_LOAD_MS;
    const isStale = isDisconnected || isLoadStalled || camera.reasons.some((reason) => reason === "no_signal" || reason === "frozen_feed");
    element.classList.toggle("stale", isStale);
    setText(cover, !camera.frame_at || hasFailed ? "No picture" : isStale ? "Old picture" : "");
    setText(ageChip, isDisconnected || isLoadStalled ? "" : formatFrameAge(camera));
    setText(sourceChip, camera.simulated ? "Simulated" : "");
    regionImage.setRegion(camera.region);
  }

  image.addEventListener("load", () => (image.hidden = hasFailed = false));
  image.addEventListener("error", () => (image.hidden = hasFailed = true));
  visibilityCallbacks.set(element, ({ isIntersecting, boundingClientRect }) => {
    isVisible = isIntersecting;
    refreshIntervalMs = boundingClientRect.width <= THUMBNAIL_MAX_WIDTH_PX ? THUMBNAIL_REFRESH_MS : 0;
    render();
  });
  visibilityObserver.observe(element);

  function update(camera, isDisconnected) {
    latest = { camera, isDisconnected };
    render();
  }
  return { ...regionImage, update };
}
