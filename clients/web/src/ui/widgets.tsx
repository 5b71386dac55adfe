// Small controls. All text goes into the page as text, whoever typed it.

import { useSignal } from "@preact/signals";
import type { ComponentChildren, JSX, RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Choice } from "../model/link";
import { sentence } from "./format";

const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  enlarge: "M9.5 3H13v3.5M6.5 13H3V9.5M13 3L9 7M3 13l4-4",
  shrink: "M12.5 7H9V3.5M3.5 9H7v3.5M9 7l4-4M7 9l-4 4",
  fit: "M3 6V3h3M10 3h3v3M13 10v3h-3M6 13H3v-3",
  undo: "M3.5 3v3.5H7M3.8 6.3a4.7 4.7 0 1 1-.1 3.2",
  save: "M8 2.5V10M5 7l3 3 3-3M3 13h10",
  earlier: "M10 4L6 8l4 4",
  later: "M6 4l4 4-4 4",
  minus: "M4 8h8",
  plus: "M4 8h8M8 4v8",
  play: "M5 3.5v9l7.5-4.5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  link: "M6.5 9.5l3-3M7.5 4.5l1-1a2.8 2.8 0 0 1 4 4l-1 1M8.5 11.5l-1 1a2.8 2.8 0 0 1-4-4l1-1",
  keys: "M1.5 4h13v8h-13zM4 6.7h.1M6.7 6.7h.1M9.3 6.7h.1M12 6.7h.1M5.5 9.5h5",
};

/** The icons of buttons that take one step, and may be pressed again at once. */
const STEPPING = ["earlier", "later", "minus", "plus"];

interface IconButtonProps {
  icon: keyof typeof ICONS;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, ...button }: IconButtonProps): JSX.Element {
  return (
    <button
      type="button"
      class="icon"
      title={label}
      aria-label={label}
      data-steps={STEPPING.includes(icon) || undefined}
      {...button}
    >
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d={ICONS[icon]} />
      </svg>
    </button>
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  options: readonly T[];
  value: T | undefined;
  onChange: (value: T) => void;
}

/** What a `Segments` or a `Select` needs to show a choice, and to change it. */
export function bound<T extends string>(
  choice: Choice<T>,
): Omit<ChoiceProps<T>, "label"> & { value: T } {
  return { options: choice.options, value: choice.value, onChange: (to) => (choice.value = to) };
}

export function Segments<T extends string>(
  props: ChoiceProps<T> & { disabled?: boolean },
): JSX.Element {
  return (
    <div class="segments" role="group" aria-label={props.label}>
      {props.options.map((option) => (
        <button
          type="button"
          disabled={props.disabled}
          aria-pressed={option === props.value}
          onClick={() => props.onChange(option)}
        >
          {sentence(option)}
        </button>
      ))}
    </div>
  );
}

/** An option reads as `textOf` words it. By default that is itself, or "not set" if it is empty. */
export function Select<T extends string>(
  props: ChoiceProps<T> & { value: T; textOf?: (option: T) => string },
): JSX.Element {
  const { textOf = (option) => option || "not set" } = props;
  return (
    <select
      aria-label={props.label}
      onChange={({ currentTarget }) => {
        const chosen = currentTarget.value as T;
        currentTarget.value = props.value; // It shows what holds, and a change may be refused.
        props.onChange(chosen);
      }}
    >
      {props.options.map((option) => (
        <option key={option} value={option} selected={option === props.value}>
          {textOf(option)}
        </option>
      ))}
    </select>
  );
}

interface SliderProps {
  label: string;
  min: number;
  max: number;
  step: number;
  value: number;
  onInput: (value: number) => void;
  onRelease?: () => void;
}

export function Slider({ label, onInput, onRelease, ...range }: SliderProps): JSX.Element {
  return (
    <input
      type="range"
      aria-label={label}
      {...range}
      onInput={({ currentTarget }) => onInput(currentTarget.valueAsNumber)}
      onChange={onRelease}
    />
  );
}

export function Opacity(props: Pick<SliderProps, "value" | "onInput">): JSX.Element {
  return (
    <label class="row">
      <span>Opacity</span>
      <Slider label="Opacity" min={0} max={1} step={0.01} {...props} />
    </label>
  );
}

interface SectionProps {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Section({ title, actions, children }: SectionProps): JSX.Element {
  return (
    <section class="section" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children}
    </section>
  );
}

/** What is wrong for as long as it is. It stays where it is, unlike a `Refusal`. */
export function Trouble({ text }: { text?: string }): JSX.Element | null {
  return text ? <p class="refusal">{text}</p> : null;
}

/** In the middle of a pane that has no picture. */
export function Placeholder({ text }: { text: string }): JSX.Element | null {
  return text ? <p class="placeholder">{sentence(text)}</p> : null;
}

export interface Size {
  width: number;
  height: number;
}

/** A reference for an element, and its size in CSS pixels, which is 0 while it is hidden. */
export function useSize<T extends Element>(): [RefObject<T>, Size] {
  const element = useRef<T>(null);
  const size = useSignal({ width: 0, height: 0 });
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      if (entry) size.value = { width: entry.contentRect.width, height: entry.contentRect.height };
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [element, size]);
  return [element, size.value];
}
