"""Running the JavaScript loader on Node.js."""

import json
import os
from pathlib import Path

from meshpack.codegen.js_loader import read_js_loader_source
from tests.support import requirements
from tests.support.compilers import run_program

NODE_MODULES = Path(os.environ.get("MESHPACK_CI_CACHE", "/opt/meshpack-ci")) / "npm" / "node_modules"
"""Where .ci/run installs the dependencies of tests/package.json."""

_SCRIPT_PRELUDE = """
import assert from "node:assert/strict";
import { buffer as readStream } from "node:stream/consumers";
import * as mpk from "./mpk.js";

const input = await readStream(process.stdin), buffers = [];
for (let offset = 0, size; offset < input.length; offset += 4 + size) {
  size = input.readUInt32LE(offset);
  buffers.push(new Uint8Array(input.subarray(offset + 4, offset + 4 + size)).buffer);
}
function printResult(result) {
  const convertValue = (_, value) =>
    ArrayBuffer.isView(value) ? [...value] : typeof value === "bigint" ? `${value}n` : value;
  console.log(JSON.stringify(result, convertValue));
}
"""


def create_package(directory):
    """Write the loader to `directory`/mpk.js, in an ES module package that has the npm dependencies."""
    requirements.skip_if_excluded("tools")
    (directory / "mpk.js").write_text(read_js_loader_source(), encoding="utf-8")
    (directory / "package.json").write_text('{"type": "module"}')
    (directory / "node_modules").symlink_to(requirements.require_path(NODE_MODULES))
    return directory


def run_script(package_directory, script, *files):
    """Return the values that `script` passes to `printResult`. `buffers` has an ArrayBuffer per file."""
    output = run_program(
        "node",
        "--input-type=module",
        "--eval",
        _SCRIPT_PRELUDE + script,
        cwd=package_directory,
        input=b"".join(len(data).to_bytes(4, "little") + data for data in files),
    ).stdout
    return [json.loads(line) for line in output.splitlines()]


def open_files(package_directory, files, has_decoder=False):
    """Return (the `MpkError` code or 'OK', the decoded file's CRC or 0) for each of `files`.

    A file that opens is also posed, so an exception shows a rule that validation misses.
    """
    script = """
        function exerciseFile(file) {
          for (const clip of [null, ...file.clips]) {
            const pose = mpk.sampleClip(file, clip, 0.03), local = mpk.sampleNodes(file, clip, NaN);
            const world = mpk.computeNodeMatrices(file, local, mpk.computeSkinMatrices(file, pose));
            mpk.computeInstanceMatrices(file, world);
            mpk.applyMorphs(file, pose.morphWeights);
            mpk.sampleVisibility(file, clip, 0.03);
            if (clip) mpk.sampleRootMotion(file, clip, 1, true);
          }
          for (const node of file.nodes) mpk.readProperties(file, node.properties);
          for (const draw of [...file.draws, ...file.lodDraws]) mpk.getMeshletRange(file, draw);
        }
        await decoder?.ready;
        Error.stackTraceLimit = 1;
        printResult(buffers.map((buffer) => {
          try {
            const file = mpk.openMpk(buffer, decoder);
            exerciseFile(file);
            return ["OK", new DataView(file.vertices.buffer).getUint32(8, true)];
          } catch (error) {
            if (error instanceof mpk.MpkError) return [error.code, 0];
            throw error;
          }
        }));"""
    decoder_import = 'import { MeshoptDecoder as decoder } from "meshoptimizer/decoder";'
    script = (decoder_import if has_decoder else "let decoder;") + script
    return list(map(tuple, run_script(package_directory, script, *files)[0]))
