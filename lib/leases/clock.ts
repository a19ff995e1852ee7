const WALL_STEP_MS = 1000;

let slept = 0;
let offset = Date.now() - performance.now();

/**
 * Milliseconds that never go back. The system's monotonic clock stands still while the machine sleeps, and leases run
 * out meanwhile, so a leap of the wall clock counts as time too.
 */
export function steadyNow(): number {
  const now = performance.now();
  const leap = Date.now() - now - offset;
  if (Math.abs(leap) > WALL_STEP_MS) {
    offset += leap;
    slept += Math.max(leap, 0);
  }
  return now + slept;
}
