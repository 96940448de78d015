export const median = (figures) => figures.toSorted((a, b) => a - b)[figures.length >> 1];
export const spread = (figures, show) =>
  `${show(median(figures))}${figures.length > 1 ? ` (${show(Math.min(...figures))} to ${show(Math.max(...figures))})` : ''}`;
export const judged = (text, isMet) => (
  (process.exitCode ||= Number(!isMet)),
  `${text}, ${isMet ? 'met' : '**missed**'}`
);

export const printTable = (head, rows) =>
  console.log(
    ['', ...[head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`)].join(
      '\n',
    ),
  );
