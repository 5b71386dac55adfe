import type { JSX } from "preact";
import { connected } from "../api/bridge";
import { sweep } from "../model/axis";
import { AxisSection } from "./axis_section";
import { DisplaySection } from "./display_section";
import { EventPane } from "./event_pane";
import { MonitorsSection } from "./monitors_section";
import { FramePane, SinogramPane } from "./raw_panes";
import { ScenePane } from "./scene_pane";
import { SettingsSection } from "./settings_section";
import { SignIn } from "./sign_in";
import { enlarged, SlicePanes } from "./slice_pane";
import { StatusBar, Toast, Warnings } from "./status_bar";
import { SweepPane } from "./sweep_pane";
import { Timeline } from "./timeline";

export function App(): JSX.Element {
  return (
    <div class={`app ${connected.value ? "" : "offline"}`}>
      <StatusBar />
      <Warnings />
      <main class={enlarged.value ? "one-slice" : ""}>
        <ScenePane />
        <SlicePanes />
      </main>
      {sweep.value && <SweepPane sweep={sweep.value} />}
      <div class="dock">
        <Timeline />
        <EventPane />
        <FramePane />
        <SinogramPane />
      </div>
      <aside>
        <DisplaySection />
        <AxisSection />
        <MonitorsSection />
        <SettingsSection />
      </aside>
      <Toast />
      <SignIn />
    </div>
  );
}
