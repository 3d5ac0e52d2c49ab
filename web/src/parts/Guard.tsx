import { Component, type ReactNode } from "react";
import { host } from "../host";
import { Failure } from "../hub/failure";
import { Button } from "./buttons";
import { Problem } from "./marks";

/** Keeps something that cannot be drawn, such as an item of an unexpected shape, from taking the page with it. */
export class Guard extends Component<{ children: ReactNode }, { failure?: Failure }> {
  override state: { failure?: Failure } = {};

  static getDerivedStateFromError(error: unknown) {
    return { failure: new Failure("page-error", `This could not be shown: ${Failure.of(error).message}`) };
  }

  override render() {
    if (!this.state.failure) return this.props.children;
    // A part that loads on first use is gone once `tieline ui` has been upgraded, and a failed load is never tried again.
    return (
      <Problem failure={this.state.failure}>
        {!host.editor && <Button run={() => location.reload()}>Reload</Button>}
      </Problem>
    );
  }
}
