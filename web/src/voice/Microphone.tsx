import { Mic, MicOff } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { call } from "../hub/connection";
import { Spinner } from "../parts/marks";
import { draftOf, setDraft } from "../state/drafts";
import { attempt } from "../state/view";
import { useHabits } from "../workbench/state";
import { listen } from "./listen";
import "./voice.css";

const LABELS = { off: "Microphone off", starting: "Starting", listening: "Listening", speech: "Hearing you" };

/** Adds to the draft at the caret, and replaces nothing. With no box, it goes at the end. */
function insert(draftKey: string, words: string, box?: HTMLTextAreaElement) {
  const { text } = draftOf(draftKey);
  const [start, end] = box ? [box.selectionStart, box.selectionEnd] : [text.length, text.length];
  const [before, after] = [text.slice(0, end), text.slice(end)];
  const spoken = `${before}${/\S$/.test(before) ? " " : ""}${words}${/^[\p{L}\p{N}]/u.test(after) ? " " : ""}`;
  flushSync(() => setDraft(draftKey, { text: spoken + after }));
  if (start === end) box?.setSelectionRange(spoken.length, spoken.length);
  else box?.setSelectionRange(start, end);
}

export default function Microphone({ draftKey }: { draftKey: string }) {
  const [state, setState] = useState<keyof typeof LABELS>("off");
  const [waiting, setWaiting] = useState(0);
  const session = useRef<AbortController>(null);
  const composer = useRef<{ box?: HTMLTextAreaElement; composed?: Promise<unknown>; written?: Promise<unknown> }>({});

  const stop = useCallback((reason?: "finish") => {
    session.current?.abort(reason);
    session.current = null;
    setState("off");
  }, []);

  const start = useCallback(async () => {
    if (session.current) return;
    const own = new AbortController();
    session.current = own;
    setState("starting");
    // One utterance at a time, so that their words keep their order.
    function onUtterance(audio: string) {
      setWaiting((count) => count + 1);
      composer.current.written = Promise.resolve(composer.current.written).then(async () => {
        const worked = await attempt(async () => {
          const { text } = await call("tieline/voice/transcribe", { audio });
          await composer.current.composed;
          if (text) insert(draftKey, text, composer.current.box);
        });
        if (!worked) stop();
        setWaiting((count) => count - 1);
      });
    }
    const { speechLevel } = useHabits.getState();
    const listener = { speechLevel, signal: own.signal, onState: setState, onUtterance, onUnplugged: () => stop() };
    if (!(await attempt(() => listen(listener).catch((error) => own.signal.aborted || Promise.reject(error))))) stop();
  }, [draftKey, stop]);

  useEffect(() => {
    const [box, mounted] = [document.getElementById("composer") as HTMLTextAreaElement, new AbortController()];
    const { signal } = mounted;
    composer.current.box = box;
    document.addEventListener("visibilitychange", () => document.hidden && stop(), { signal });
    box.addEventListener("click", () => useHabits.getState().listensOnFocus && start(), { signal });
    // Changing the text would cut an input method short.
    function awaitComposition() {
      composer.current.composed = new Promise((resolve) => {
        box.addEventListener("compositionend", () => setTimeout(resolve), { once: true });
        signal.addEventListener("abort", resolve);
      });
    }
    box.addEventListener("compositionstart", awaitComposition, { signal });
    return () => {
      composer.current.box = undefined;
      mounted.abort();
      stop();
    };
  }, [start, stop]);

  const isOn = state !== "off";
  return (
    <>
      {waiting > 0 && <Spinner label="Transcribing" />}
      <button
        type="button"
        className="picker microphone"
        aria-label={isOn ? `${LABELS[state]}. Release the microphone` : "Dictate"}
        title={isOn ? "Release the microphone" : "Dictate"}
        data-state={state}
        onPointerDown={(event) => event.preventDefault()}
        onClick={() => (isOn ? stop("finish") : start())}
      >
        {isOn ? <Mic /> : <MicOff />}
        {isOn && <span className="roomy">{LABELS[state]}</span>}
        {isOn && <span className="pulse" />}
      </button>
      <span className="unseen" role="status">
        {LABELS[state === "speech" ? "listening" : state]}
      </span>
    </>
  );
}
