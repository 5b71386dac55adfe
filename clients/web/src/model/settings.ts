// The daemon's settings, which all its clients share. Their names come from the daemon.

import { AcquisitionService } from "@api/acquisition";
import { type SettingDescription, type Settings, SettingsSchema } from "@api/settings";
import { fromJson, type JsonObject, toJson } from "@bufbuild/protobuf";
import { effect, signal } from "@preact/signals";
import { call, connected } from "../api/bridge";
import { messageOf, repeat, steady, until } from "../api/tasks";
import { status } from "./daemon";

export type SettingValue = string | number | boolean;

export const descriptions = signal<SettingDescription[]>([]);

/** The answer to an update, which comes before the status that shows it. */
const answered = signal<{ settings?: Settings; revision: bigint }>();

/** By field name. One that is worked out from the data is absent. */
export const values = steady(() => {
  const newer = (answered.value?.revision ?? 0n) > (status.value?.settingsRevision ?? 0n);
  const settings = (newer ? answered.value : status.value)?.settings;
  const fields = settings && toJson(SettingsSchema, settings, { useProtoFieldName: true });
  return (fields ?? {}) as Record<string, SettingValue | undefined>;
});

/** Why the daemon refused the last change of each setting. */
export const refusals = signal<Record<string, string>>({});

export function refuse(name: string, message: string): void {
  refusals.value = { ...refusals.value, [name]: message };
}

/** Without a value, the setting returns to its default. */
export async function update(name: string, value?: SettingValue): Promise<void> {
  try {
    const fields: JsonObject = value === undefined ? {} : { [name]: value };
    answered.value = await call(AcquisitionService.method.updateSettings, {
      settings: fromJson(SettingsSchema, fields),
      updateMask: { paths: [name] },
    });
    refusals.value = {};
  } catch (error) {
    refuse(name, messageOf(error));
  }
}

repeat(async (abort) => {
  descriptions.value = (await call(AcquisitionService.method.describeSettings, {}, abort)).settings;
  await until(() => false, abort);
});

// A daemon that has started again counts its revisions again.
effect(() => {
  if (!connected.value) answered.value = undefined;
});
