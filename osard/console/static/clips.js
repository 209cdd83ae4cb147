// Playing and drawing audio.
"use strict";

const BANDS = 64;

function paint(canvas, shades, left) {
  const columns = shades.length / BANDS;
  if (!columns) return;
  const image = new ImageData(columns, BANDS);
  shades.forEach((shade, at) => {
    const x = shade / 255, pixel = 4 * ((BANDS - 1 - (at % BANDS)) * columns + Math.floor(at / BANDS));
    image.data.set([10 + 420 * x ** 1.6, 12 + 235 * x ** 2.6, 28 + 130 * Math.sin(Math.PI * x) ** 2 + 140 * x ** 8, 255], pixel);
  });
  canvas.getContext("2d").putImageData(image, left, 0);
}

const player = new Audio();
function play(id, control) {
  const again = control.classList.contains("playing");
  player.onended?.();
  player.pause();
  if (again) return;
  control.classList.add("playing");
  player.onended = () => control.classList.remove("playing");
  player.src = withToken(`audio/${id}`);
  player.play().catch((error) => {
    control.classList.remove("playing");
    if (error.name !== "AbortError") say("That audio cannot be played.", { error: true });
  });
}

const pictures = new IntersectionObserver((entries) => {
  for (const { target: canvas } of entries.filter((entry) => entry.isIntersecting)) {
    pictures.unobserve(canvas);
    fetch(withToken(`spectrogram/${canvas.clip}`)).then(async (response) => {
      if (!response.ok) return;
      const shades = new Uint8Array(await response.arrayBuffer());
      canvas.width = shades.length / BANDS;
      paint(canvas, shades, 0);
    }).catch(() => {}); // the tray already says that osard cannot be reached
  }
}, { rootMargin: "400px" });

function clipButton(id, name) {
  const canvas = make("canvas", { height: BANDS, clip: id });
  pictures.observe(canvas);
  return button(canvas, (click) => play(id, click.currentTarget), { className: "play", ariaLabel: `Play ${name}` });
}
