import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { silence, speech, wav } from "./speech.js";

const RATE = 48_000;
writeFileSync("spoken.wav", wav(RATE, [silence(RATE, 2), speech(RATE, 1.25), silence(RATE, 2)]));
process.env.CHROMIUM_FLAGS = JSON.stringify([
  "--use-fake-device-for-media-stream",
  "--use-fake-ui-for-media-stream",
  `--use-file-for-fake-audio-capture=${resolve("spoken.wav")}%noloop`,
]);
const { finish, inspect, newContext, openTab, step } = await import("./rig.js");

const server = createServer().listen(0, "127.0.0.1").unref();
await once(server, "listening");
const uploaded = once(server, "request");
// A busy machine can drop enough sound to make a second utterance.
uploaded.then(() => server.on("request", (_, response) => response.end('{"text": ""}')));

const context = await newContext();
await context.addInitScript(() => {
  const { mediaDevices } = navigator;
  const ask = mediaDevices?.getUserMedia.bind(mediaDevices);
  window.tracks = [];
  if (!ask) return;
  mediaDevices.getUserMedia = async (wishes) => {
    const stream = await ask(wishes);
    window.tracks.push(...stream.getTracks());
    return stream;
  };
});
const { page, role, press, composer, holds, shows } = await openTab(context);
const tracks = () => page.evaluate(() => window.tracks.map((track) => track.readyState));

await step("there is no microphone until the user turns voice on, and it opens only when pressed", async () => {
  await composer.click();
  assert.equal(await role("button", "Dictate").count(), 0);
  await role("link", "Settings").click();
  await role("checkbox", /^Voice input/).check();
  await press("Change");
  await role("textbox", /^Base URL/).fill(`http://127.0.0.1:${server.address().port}/v1`);
  await role("textbox", "Language").fill("en");
  await role("textbox", /^Token/).fill("<the token>");
  await press("Save");
  await shows(/^http:\/\/127/, page);
  await page.goBack();
  await composer.fill("please  now");
  await role("button", "Dictate").waitFor();
  assert.deepEqual(await tracks(), []);
});

await step("the speech is sent without the silence, and its text lands at the caret beside typing", async () => {
  await composer.evaluate((box) => box.setSelectionRange(7, 7));
  await press("Dictate");
  await role("img", "Transcribing").waitFor();
  const [request, response] = await uploaded;
  const form = await new Response(await buffer(request), { headers: request.headers }).formData();
  assert.deepEqual(
    [request.url, request.headers.authorization, form.get("model"), form.get("language")],
    ["/v1/audio/transcriptions", "Bearer <the token>", "whisper-1", "en"],
  );
  const file = await form.get("file").arrayBuffer();
  const [rate, samples] = [new DataView(file).getUint32(24, true), new Int16Array(file, 44)];
  const loudFrom = samples.findIndex((sample) => Math.abs(sample) > 1000) / rate;
  assert.ok(rate === 24_000 && loudFrom > 0.15 && loudFrom < 0.6, `the speech starts after ${loudFrom} s`);
  await page.keyboard.type("do");
  await inspect(page, "voice");
  response.end('{"text": " run the tests "}');
  await holds("please do run the tests now");
  await page.keyboard.type(",");
  await holds("please do run the tests, now");
});

await step("hiding the page releases the microphone", async () => {
  assert.deepEqual(await tracks(), ["live"]);
  // A browser with no screen never hides a page.
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await shows("Microphone off", page);
  assert.deepEqual(await tracks(), ["ended"]);
});

server.closeAllConnections();
await finish();
