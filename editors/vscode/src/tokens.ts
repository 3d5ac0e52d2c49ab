// Endpoints' tokens, in SecretStorage. The hub is lent them with each connection, and keeps them from its agents.

import * as vscode from "vscode";

const KEY = "tokens";

/** A token is only ever sent to the URL that it was saved for. */
const keyOf = (name: string, baseUrl: string) => `${name} ${baseUrl}`;

export class Tokens {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  /** As `tieline app-server --tokens-on-stdin` takes them. */
  encoded = async () => this.secrets.get(KEY);

  has = async (name: string, baseUrl: string) => keyOf(name, baseUrl) in (await this.all());

  forget = (name: string, baseUrl: string) => this.save(name, baseUrl, "");

  ask = async (name: string, baseUrl: string) => {
    const token = await vscode.window.showInputBox({
      title: `Token for ${name}`,
      prompt: `It is sent only to ${baseUrl}. Leave this empty to forget the saved one.`,
      password: true,
      ignoreFocusOut: true,
    });
    if (token !== undefined) await this.save(name, baseUrl, token.trim());
  };

  private async all(): Promise<Record<string, string>> {
    return JSON.parse((await this.encoded()) ?? "{}");
  }

  private async save(name: string, baseUrl: string, token: string) {
    const earlier = await this.all();
    if ((earlier[keyOf(name, baseUrl)] ?? "") === token) return;
    const all = JSON.stringify({ ...earlier, [keyOf(name, baseUrl)]: token || undefined });
    await (all === "{}" ? this.secrets.delete(KEY) : this.secrets.store(KEY, all));
  }
}
