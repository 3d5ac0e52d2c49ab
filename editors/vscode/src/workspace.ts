// Which threads belong to the window. One folder has all of its own; several folders keep a list.

import * as vscode from "vscode";
import type { Workspace } from "../../../web/src/host/workspace";
import type { ParamsOf, Thread } from "../../../web/src/protocol";
import { activeFolder, folders } from "./folders";
import type { Hub } from "./hub";

const LIST = "threads";
/** Set while the window has one folder. On the desktop, the state is carried over when a second is added. */
const SOLE_FOLDER = "soleFolder";
const UNTITLED = /^untitled:|\/Untitled-\d+\.code-workspace$/;

export class Threads {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onChange = this.changes.event;

  constructor(
    private readonly hub: Hub,
    private readonly state: vscode.Memento,
  ) {}

  async workspace(): Promise<Workspace> {
    const roots = folders().map(({ name, path }) => ({ name, path })) as Workspace["roots"];
    const workspace = { name: vscode.workspace.name ?? "", roots, activeRoot: activeFolder()?.path };
    const sole = this.state.get<string>(SOLE_FOLDER);
    if (roots.length <= 1) {
      if (sole !== roots[0]?.path) await this.state.update(SOLE_FOLDER, roots[0]?.path);
      return workspace;
    }
    // In a browser it is not, but adding a folder is what makes an untitled workspace.
    const isNew = UNTITLED.test(String(vscode.workspace.workspaceFile)) && !this.state.get(LIST);
    if (sole || isNew) {
      await this.add({ cwd: sole ?? roots[0].path });
      await this.state.update(SOLE_FOLDER, undefined);
    }
    return { ...workspace, threads: this.list() };
  }

  adopt = async (threadIds: string[]) => {
    const cwd = folders().map(({ path }) => path);
    const listed = new Set(this.list());
    const includedThreadIds = threadIds.filter((id) => !listed.has(id));
    if (cwd.length > 1 && includedThreadIds.length > 0) await this.add({ cwd, includedThreadIds });
  };

  async matching(filter: ParamsOf<"thread/list">): Promise<Thread[]> {
    const threads: Thread[] = [];
    let cursor: string | null | undefined;
    do {
      const page = await this.hub.call("thread/list", { ...filter, limit: 100, cursor });
      threads.push(...page.data);
      cursor = page.nextCursor;
    } while (cursor);
    return threads;
  }

  private list = () => this.state.get<string[]>(LIST, []);

  private async add(filter: ParamsOf<"thread/list">) {
    const found = await Promise.all([false, true].map((archived) => this.matching({ ...filter, archived })));
    const all = new Set([...this.list(), ...found.flat().map(({ id }) => id)]);
    if (all.size === this.state.get<string[]>(LIST)?.length) return;
    await this.state.update(LIST, [...all]);
    this.changes.fire();
  }
}
