// A control for each setting that the daemon describes.

import { type SettingDescription, SettingType } from "@api/settings";
import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { AXIS } from "../model/axis";
import { descriptions, refusals, refuse, update, values } from "../model/settings";
import { words } from "./format";
import { Field, IconButton, Refusal, Section, Select } from "./widgets";

const SHORT_UNITS: Record<string, string> = {
  micrometres: "µm",
  millimetres: "mm",
  degrees: "°",
  row: "",
  column: "",
  columns: "",
  views: "",
};

/** Empty text returns the setting to its default. */
export async function commitText(name: string, type: SettingType, text: string): Promise<void> {
  const number = Number(text);
  if (!text) {
    await update(name);
  } else if (type === SettingType.INTEGER && !Number.isInteger(number)) {
    refuse(name, `'${text}' is not a whole number`);
  } else if (type === SettingType.NUMBER && !Number.isFinite(number)) {
    refuse(name, `'${text}' is not a number`);
  } else {
    await update(name, type === SettingType.INTEGER || type === SettingType.NUMBER ? number : text);
  }
}

function Control({ setting }: { setting: SettingDescription }): JSX.Element {
  const { name, type, choices, defaultValue } = setting;
  const value = values.value[name];
  if (type === SettingType.BOOL) {
    return (
      <input
        type="checkbox"
        aria-label={words(name)}
        checked={value === true}
        onClick={(event) => {
          event.preventDefault(); // It shows what holds, and a change may be refused.
          void update(name, value !== true);
        }}
      />
    );
  }
  const rounded = typeof value === "number" ? Number(value.toPrecision(7)) : value;
  const shown = { label: words(name), value: String(rounded ?? "") };
  if (type === SettingType.CHOICE) {
    return (
      <Select
        {...shown}
        options={defaultValue ? choices : ["", ...choices]}
        onChange={(choice) => void commitText(name, type, choice)}
      />
    );
  }
  return (
    <Field {...shown} placeholder="not set" onCommit={(text) => commitText(name, type, text)} />
  );
}

function Setting({ setting }: { setting: SettingDescription }): JSX.Element {
  const { name, unit, help, defaultValue } = setting;
  const value = values.value[name];
  const usual = typeof value === "number" && defaultValue ? Number(defaultValue) : defaultValue;
  const changed = String(value ?? "") !== String(usual);
  return (
    <div class={`setting ${changed ? "changed" : ""}`} role="group" aria-label={name}>
      <div class="row" title={help}>
        <span>
          {name.replaceAll("_", "-")} <span class="unit">{SHORT_UNITS[unit] ?? unit}</span>
        </span>
        {changed && <IconButton icon="undo" label="Default" onClick={() => void update(name)} />}
        <Control setting={setting} />
      </div>
      <Refusal text={refusals.value[name]} />
    </div>
  );
}

export function SettingsSection(): JSX.Element {
  const search = useSignal("");
  const sought = words(search.value.toLowerCase()).replaceAll("-", " ").trim();
  const matching = descriptions.value.filter(
    ({ name, help }) => name !== AXIS && `${words(name)} ${help.toLowerCase()}`.includes(sought),
  );
  const filter = (
    <input
      type="search"
      aria-label="Filter the settings"
      placeholder="Filter"
      onInput={({ currentTarget }) => (search.value = currentTarget.value)}
    />
  );
  return (
    <Section title="Settings" actions={filter}>
      {matching.map((setting) => (
        <Setting key={setting.name} setting={setting} />
      ))}
    </Section>
  );
}
