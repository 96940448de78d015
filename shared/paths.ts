/** Whether a node path is `top`, or lies below it. */
export const isWithin = (path: string, top: string): boolean =>
  top === '/' || path === top || path.startsWith(`${top}/`);
