/** Opens the print dialog once every image in `element`, lazy ones too, has loaded or failed. */
export async function printElement(element, signal) {
  const images = [...element.querySelectorAll("img")];
  for (const image of images) image.loading = "eager";
  await Promise.allSettled(images.map((image) => image.decode()));
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))); // charts render after layout
  signal?.throwIfAborted();
  print();
}
