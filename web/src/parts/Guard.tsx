import { Component, type ReactNode } from "react";
import { Failure } from "../hub/failure";
import { Problem } from "./marks";

/** Keeps something that cannot be drawn, such as an item of an unexpected shape, from taking the page with it. */
export class Guard extends Component<{ children: ReactNode }, { failure?: Failure }> {
  override state: { failure?: Failure } = {};

  static getDerivedStateFromError(error: unknown) {
    return { failure: new Failure("page-error", `This could not be shown: ${Failure.of(error).message}`) };
  }

  override render() {
    return this.state.failure ? <Problem failure={this.state.failure} /> : this.props.children;
  }
}
