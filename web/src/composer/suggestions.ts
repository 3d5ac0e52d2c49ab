// What is offered after `/` at the start of a message, and after `@` anywhere in it.

import { ClipboardList, Cpu, File, NotebookText, Sparkles } from "lucide-react";
import { allCommands } from "../actions/commands";
import { useQuery, useSettled } from "../hub/queries";
import type { Option } from "../parts/Options";
import type { Skill } from "../protocol";
import { useAgents } from "../state/agents";
import { type Choosing, modelChoice } from "./pickers";
import { useTemplates } from "./Templates";

/** For the commands whose label is only their name again. */
const ABOUT: Record<string, string> = {
  fork: "Go on in a copy of this thread",
  compact: "Shorten the context",
  export: "Save this thread as a file",
  rename: "Give this thread another name",
  archive: "Take this thread off the list",
  templates: "Manage your saved prompts",
  jobs: "Show the work that runs by itself",
  settings: "Models, endpoints and this page",
};

interface Typing {
  cwd: string;
  /** The text up to the caret. */
  before: string;
  /** Replaces the last `length` characters of that. */
  replace(length: number, text: string): void;
  choosing?: Choosing;
}

/** Asking starts the agents, so it waits until a message looks as if it names a skill. */
export function useSkills(cwd: string, text: string): Skill[] {
  const { data } = useQuery("skills/list", text.startsWith("/") ? { cwds: [cwd] } : null);
  return data?.data[0]?.skills.filter((skill) => skill.enabled) ?? [];
}

function useFiles({ cwd, before, replace }: Typing): Option[] {
  const query = /(?:^|\s)@(\S+)$/.exec(before.slice(-300))?.[1] ?? "";
  const settled = useSettled(query, 80);
  const { data } = useQuery("fuzzyFileSearch", query && settled ? { query: settled, roots: [cwd] } : null);
  return (data?.files ?? []).slice(0, 12).map(({ path, file_name }) => ({
    label: file_name,
    hint: path,
    icon: File,
    run: () => replace(query.length, `${path.includes(" ") ? `"${path}"` : path} `),
  }));
}

export function useSuggestions(typing: Typing, skills: Skill[]): Option[] {
  const { before, replace, choosing } = typing;
  const [, word, argument] = /^\/(\S*)(?: (.*))?$/.exec(before.length < 100 ? before.toLowerCase() : "") ?? [];
  const [files, templates] = [useFiles(typing), useTemplates(word !== undefined).data ?? []];
  const agents = useAgents((state) => state.agents);
  const fill = (text: string) => () => replace(before.length, text);
  const clearing = (option: Option): Option => ({
    ...option,
    run() {
      replace(before.length, "");
      return option.run();
    },
  });

  if (word === "model" && argument !== undefined && choosing) {
    const models = agents.flatMap((agent) => agent.models);
    const named = models.filter((model) => `${model.model} ${model.displayName}`.toLowerCase().includes(argument));
    return named.map((model) => clearing(modelChoice(model, choosing)));
  }
  if (word === undefined || argument !== undefined) return files;
  const togglePlan = () => choosing?.choose({ mode: choosing.choices.mode === "plan" ? "default" : "plan" });
  const options: Option[] = [
    { label: "/model", hint: "Choose a model", icon: Cpu, run: fill("/model ") },
    clearing({ label: "/plan", hint: "Turn plan mode on or off", icon: ClipboardList, run: togglePlan }),
    ...allCommands().flatMap(({ slash, label, icon, run }) =>
      slash ? clearing({ label: `/${slash}`, hint: ABOUT[slash] ?? label, icon, run }) : [],
    ),
    ...templates.map(({ name, text }) => ({ label: name, hint: text, icon: NotebookText, run: fill(text) })),
    ...skills.map(({ name, description }) => ({
      label: `/${name}`,
      hint: description,
      icon: Sparkles,
      run: fill(`/${name} `),
    })),
  ];
  const position = ({ label }: Option) => label.toLowerCase().indexOf(word);
  return options.filter((option) => position(option) >= 0).sort((one, other) => position(one) - position(other));
}
