// The pool alone loads in a third of the time of undici's index. The build bundles a locked version.
declare module 'undici/lib/dispatcher/pool.js' {
  export { Pool as default } from 'undici';
}
