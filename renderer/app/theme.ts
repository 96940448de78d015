import { createTheme, type CSSVariablesResolver } from '@mantine/core';

export const theme = createTheme({ primaryShade: { light: 9, dark: 9 }, defaultRadius: 'md' });

/** Mantine's secondary text and error colours fall short of WCAG's contrast. */
export const readableColours: CSSVariablesResolver = ({ colors }) => ({
  variables: {},
  light: { '--mantine-color-dimmed': colors.gray[7], '--mantine-color-error': colors.red[9] },
  dark: { '--mantine-color-dimmed': colors.dark[1], '--mantine-color-error': colors.red[4] },
});
