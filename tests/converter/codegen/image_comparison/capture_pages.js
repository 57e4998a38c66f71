// node capture_pages.js CHROMIUM PAGES: PAGES is a JSON array of {url, imagePath}. Saves a screenshot of each page,
// and prints its state, its message and its console warnings and errors, which include WebGL errors.
import { chromium } from "playwright-core";

const [executablePath, pages] = process.argv.slice(2);
const args = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"];
const browser = await chromium.launch({ executablePath, args, timeout: 300_000 });
try {
  const page = await browser.newPage({ viewport: { width: 1024, height: 576 } });
  page.setDefaultTimeout(300_000);
  await page.addInitScript(() => {
    // A page gets two animation frames, at fixed times in milliseconds, so its screenshot is reproducible.
    const timestamps = [0, 1300];
    window.requestAnimationFrame = (callback) => {
      if (timestamps.length) queueMicrotask(callback.bind(null, timestamps.shift()));
    };
  });
  let errors;
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    const isProblem = ["warning", "error"].includes(message.type()) && !message.text().includes("Performance");
    if (isProblem) errors.push(message.text());
  });
  for (const { url, imagePath } of JSON.parse(pages)) {
    errors = [];
    await page.goto(url);
    const state = await page.locator("body[data-state]").getAttribute("data-state");
    await page.screenshot({ path: imagePath, style: "header { display: none }" });
    console.log(JSON.stringify({ state, message: await page.locator("output").textContent(), errors }));
  }
} finally {
  await browser.close();
}
