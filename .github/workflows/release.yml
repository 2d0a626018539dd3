# CONTRIBUTING.md says how to release, and which variables and secret this needs.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    # Naming it turns pipefail on.
    shell: bash

env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: x86_64, runner: ubuntu-24.04}
          - {arch: aarch64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the version and the settings
        run: |
          deploy/package --check "$GITHUB_REF_NAME"
          : "${REGISTRY:?set this variable of the repository}" "${REGISTRY_USER:?set this variable of the repository}"
      - uses: azure/setup-helm@v4
      - name: Build the images
        run: |
          docker build --file deploy/Dockerfile --tag shoal .
          docker build --file deploy/Dockerfile --tag shoal-etcd --target etcd .
      # The image's binary needs an older C library than one built on the runner would.
      - name: Pack the image's binary
        run: |
          docker cp "$(docker create shoal):/usr/local/bin/shoal" "$RUNNER_TEMP/shoal"
          deploy/package "$RUNNER_TEMP/shoal" dist
      - name: Run the manual's examples on it
        run: |
          sudo apt-get update
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          SHOAL=$RUNNER_TEMP/shoal e2e/manual/run
      - run: docker save --output images.tar shoal shoal-etcd
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: |
            dist
            images.tar
          if-no-files-found: error
          retention-days: 7

  # Nothing is published until both builds have passed.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      # For a registry that takes the workflow's own token.
      packages: write
    steps:
      - uses: actions/download-artifact@v4
      - uses: azure/setup-helm@v4
      - name: Log in to the registry
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$PASSWORD"
      - name: Push the images and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          for arch in x86_64 aarch64; do
              docker load --input "$arch/images.tar"
              for image in shoal shoal-etcd; do
                  docker tag "$image" "$REGISTRY/$image:$version-$arch"
                  docker push "$REGISTRY/$image:$version-$arch"
              done
          done
          for image in shoal shoal-etcd; do
              docker buildx imagetools create --tag "$REGISTRY/$image:$version" \
                  "$REGISTRY/$image:$version-"{x86_64,aarch64}
          done
          helm push "x86_64/dist/shoal-operator-$version.tgz" "oci://$REGISTRY"
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes \
              --prerelease=${{ contains(github.ref_name, '-') }} ./*/dist/*.tar.gz* x86_64/dist/*.tgz
