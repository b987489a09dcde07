#!/bin/sh
# Installs the Bento and its wheels into DIR, with no network. It leaves a site.yaml there as it is.
set -eu
[ $# -eq 1 ] || { echo "usage: install.sh DIR" >&2; exit 2; }
kit=$(cd "$(dirname "$0")" && pwd)
(cd "$kit" && sha256sum --check --quiet SHA256SUMS)
mkdir -p "$1"
home=$(cd "$1" && pwd)

"${PYTHON:-python$(cat "$kit/python-version")}" -m venv --clear "$home/venv"
"$home/venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check \
    --no-index --find-links "$kit/wheels" --requirement "$kit/bento/env/python/requirements.txt"
rm -rf "$home/bento"
cp -r "$kit/bento" "$home/bento"
[ -e "$home/site.yaml" ] || cp "$kit/site.yaml" "$home/site.yaml"
cat > "$home/beltwatch" <<'END'
#!/bin/sh
home=$(dirname "$(readlink -f "$0")")
PYTHONPATH="$home/bento/src" exec "$home/venv/bin/python" -m beltwatch.cli "$@"
END
chmod +x "$home/beltwatch"
sed "s|/opt/beltwatch|$home|g" "$kit/beltwatch.service" > "$home/beltwatch.service"
echo "Installed. Edit $home/site.yaml, then run: $home/beltwatch watch $home/site.yaml"
echo "As a service: systemctl enable --now $home/beltwatch.service"
