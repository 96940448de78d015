const BLOCK = 1 << 16;

/** A list of millions of numbers that grows without being copied. */
export class NumberList {
  length = 0;
  readonly #blocks: (Uint8Array | Uint32Array | Float64Array)[] = [];
  readonly #Block: new (length: number) => Uint8Array | Uint32Array | Float64Array;

  constructor(Block: new (length: number) => Uint8Array | Uint32Array | Float64Array) {
    this.#Block = Block;
  }

  push(value: number): void {
    const block = (this.#blocks[this.length >>> 16] ??= new this.#Block(BLOCK));
    block[this.length++ % BLOCK] = value;
  }

  at(index: number): number {
    return this.#blocks[index >>> 16]?.[index % BLOCK] ?? 0;
  }

  /** In a sorted list, the first index whose value is not less than `value`. */
  search(value: number): number {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.at(middle) < value) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
