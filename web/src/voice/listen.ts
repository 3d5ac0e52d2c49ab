// From the microphone to utterances.

import { Failure } from "../hub/failure";
import type { Heard } from "./detector";
import workletUrl from "./speech.worklet.ts?worker&url";

interface Listener {
  speechLevel: number;
  /** Aborting releases the microphone. With the reason `finish`, what is being said still counts. */
  signal: AbortSignal;
  onState(state: "listening" | "speech"): void;
  /** In base64. */
  onUtterance(audio: string): void;
  onUnplugged(): void;
}

function encoded(frames: Int16Array[]): string {
  return btoa(frames.map((frame) => String.fromCharCode(...new Uint8Array(frame.buffer))).join(""));
}

export async function listen({ speechLevel, signal, onState, onUtterance, onUnplugged }: Listener) {
  const [context, frames, tracks] = [new AudioContext(), [] as Int16Array[], [] as MediaStreamTrack[]];
  const release = () => tracks.map((track) => track.stop());
  signal.addEventListener("abort", () => {
    release();
    context.close();
    if (signal.reason === "finish" && frames.length > 0) onUtterance(encoded(frames));
  });
  // The detector comes first, so that it hears the first words.
  await context.audioWorklet.addModule(workletUrl);
  if (signal.aborted) return;
  const stream = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1 } }).catch((error) => {
    throw new Failure(
      "refused",
      `The microphone cannot be used (${error.message}). Check the browser's site settings.`,
    );
  });
  tracks.push(...stream.getTracks());
  // The browser may have taken a while to ask.
  if (signal.aborted) return void release();
  for (const track of tracks) track.onended = onUnplugged;

  const options = {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
    processorOptions: { speechLevel },
  } as const;
  const detector = new AudioWorkletNode(context, "speech", options);
  detector.port.onmessage = ({ data }: MessageEvent<Heard>) => {
    if (signal.aborted) return;
    if (typeof data !== "string") return frames.push(data) === 1 && onState("speech");
    if (data === "end") onUtterance(encoded(frames));
    frames.length = 0;
    onState("listening");
  };
  context.createMediaStreamSource(stream).connect(detector);
  void context.resume();
  onState("listening");
}
