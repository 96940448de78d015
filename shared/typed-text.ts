import * as z from 'zod';

/** Whatever an admin types: a name, a path, a location. */
export const typedText = z.string().max(8192);
