// Loads the file that the page's URL names, and draws it every frame: index.html?file=arm.mpk&clip=Flex&time=0.5
import { createCamera } from "./camera.js";
import { findClip, getClipDuration, getClipTime, isCompressed, openMpk } from "./mpk.js";
import { Renderer } from "./renderer.js";
import { loadMaterialTextures } from "./textures.js";

const [canvas, clipMenu, output] = ["canvas", "select", "output"].map((name) => document.querySelector(name));
const parameters = new URLSearchParams(location.search);

function showMessage(text) {
  output.append(`${text}\n`);
}

async function loadFile(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  const buffer = await response.arrayBuffer();
  if (!isCompressed(buffer)) return openMpk(buffer);
  const { MeshoptDecoder } = await import("meshoptimizer/decoder");
  await MeshoptDecoder.ready;
  return openMpk(buffer, MeshoptDecoder);
}

function fillClipMenu(file) {
  const clip = parameters.has("clip") ? findClip(file, parameters.get("clip")) : file.clips.find(() => true);
  if (parameters.get("clip") && !clip) showMessage(`no clip is named ${parameters.get("clip")}`);
  clipMenu.append(new Option("Rest pose", -1));
  for (const { name, recordIndex } of file.clips) clipMenu.append(new Option(name, recordIndex));
  clipMenu.value = clip?.recordIndex ?? -1;
  clipMenu.hidden = file.clips.length === 0;
}

async function runViewer(url) {
  const gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
  if (!gl) throw new Error("WebGL2 is unavailable");
  const file = await loadFile(url);
  const renderer = new Renderer(gl, file, await loadMaterialTextures(gl, file, url, showMessage));
  fillClipMenu(file);

  let yaw = 0;
  let frameRequest = 0;
  function drawFrame(milliseconds) {
    const clip = clipMenu.value < 0 ? null : file.clips.get(Number(clipMenu.value));
    const isPlaying = clip && getClipDuration(clip) > 0 && !parameters.has("time");
    renderer.resizeTarget(
      ...[canvas.clientWidth, canvas.clientHeight].map((size) => Math.ceil(size * devicePixelRatio)),
    );
    renderer.updatePose(
      clip,
      isPlaying ? getClipTime(clip, milliseconds / 1000, true) : Number(parameters.get("time")),
    );
    renderer.drawScene(createCamera(file.info, canvas.width / canvas.height, yaw));
    document.body.dataset.state = "drawn";
    if (isPlaying) requestFrame();
  }
  function requestFrame() {
    cancelAnimationFrame(frameRequest);
    frameRequest = requestAnimationFrame(drawFrame);
  }
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    yaw -= event.movementX / 200;
    requestFrame();
  });
  clipMenu.addEventListener("change", requestFrame);
  addEventListener("resize", requestFrame);
  requestFrame();
}

const path = parameters.get("file") ?? "rocket.mpk";
try {
  await runViewer(new URL(path, location));
} catch (error) {
  document.body.style.background = "darkred";
  canvas.hidden = true;
  showMessage(`${path}: ${error.message}`);
  document.body.dataset.state = "failed";
}
