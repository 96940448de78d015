name: Installers

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - name: Install and build
        run: npm run prepare
      - name: Download Electron
        run: node node_modules/electron/install.js
      - name: Let Chromium's sandbox start
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run a migration in Electron
        # This one test needs none of the servers that CI=true insists on.
        run: CI=false ${{ runner.os == 'Linux' && 'xvfb-run --auto-servernum' || '' }} npm test -- ui electron
      - name: Build the installers
        run: npm run installers
      - uses: actions/upload-artifact@v4
        with:
          name: crossdock-${{ runner.os }}
          path: |
            release/*.exe
            release/*.dmg
            release/*.AppImage
            release/*.tar.gz
          if-no-files-found: error
