/** Reports how far the pointer has moved since `down`, in pixels, until it is let go. */
export function drag(
  down: PointerEvent,
  onMove: (x: number, y: number) => void,
  onEnd?: () => void,
): void {
  const target = down.currentTarget as HTMLElement;
  const move = ({ clientX, clientY }: PointerEvent): void =>
    onMove(clientX - down.clientX, clientY - down.clientY);
  const end = (): void => {
    target.removeEventListener("pointermove", move);
    onEnd?.();
  };
  target.setPointerCapture(down.pointerId);
  target.addEventListener("pointermove", move);
  target.addEventListener("lostpointercapture", end, { once: true });
}
