import type { JSX } from "preact";
import { keptChoice } from "../model/link";
import { AxisSection } from "./axis_section";
import { DisplaySection } from "./display_section";
import { FilesSection } from "./files_section";
import { LayersSection } from "./layers_section";
import { MonitorsSection } from "./monitors_section";
import { MotionSection } from "./motion_section";
import { QualitySection } from "./quality";
import { SettingsSection } from "./settings_section";
import { bound, Segments } from "./widgets";

const tab = keptChoice("tab", ["view", "layers", "settings", "files"]);

/** A tab that is not shown keeps what was typed in it. */
export function Sidebar(): JSX.Element {
  return (
    <aside>
      <Segments label="Tabs" {...bound(tab)} />
      <div class="tab" hidden={tab.value !== "view"}>
        <DisplaySection />
        <AxisSection />
        <MonitorsSection />
        <QualitySection />
      </div>
      <div class="tab" hidden={tab.value !== "layers"}>
        <MotionSection />
        <LayersSection />
      </div>
      <div class="tab" hidden={tab.value !== "settings"}>
        <SettingsSection />
      </div>
      <div class="tab" hidden={tab.value !== "files"}>
        <FilesSection />
      </div>
    </aside>
  );
}
