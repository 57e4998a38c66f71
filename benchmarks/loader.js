// node loader.mjs PATH: prints the triangle count of an .mpk or JSON file, and the seconds taken to read and open it.
import { readFileSync } from "node:fs";
import { openMpk } from "./mpk.mjs";

const path = process.argv[2];
const start = performance.now();
const bytes = readFileSync(path);
const indexCount = path.endsWith(".mpk")
  ? openMpk(bytes).indices.length
  : Object.values(JSON.parse(bytes.toString())).reduce((count, mesh) => count + mesh.indices.length, 0);
console.log(indexCount / 3, (performance.now() - start) / 1000);
