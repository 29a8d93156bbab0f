#!/bin/sh
# Adds Polarlab to this user's application menu, or removes it. Run it again after moving this folder.
set -eu

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/polarlab.desktop
icon=$data/icons/hicolor/scalable/apps/polarlab.svg

case ${1:-} in
install)
    mkdir -p "${entry%/*}" "${icon%/*}"
    cat "$here/polarlab.svg" >"$icon"
    # A desktop entry escapes twice: once for the quotes, and once as a string.
    quoted=$(printf '%s' "$here/polarlab" | sed -e 's/["`$\\]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
    {
        grep -v '^Exec=' "$here/polarlab.desktop"
        printf 'Exec="%s" view %%f\n' "$quoted"
    } >"$entry"
    echo "Polarlab is in the application menu. For Thorlabs motors, run this and replug them:"
    printf 'sudo cp "%s/70-polarlab-thorlabs.rules" /etc/udev/rules.d/\n' "$here"
    ;;
remove)
    rm -f "$entry" "$icon"
    echo "Polarlab is out of the application menu. Your settings and data stay."
    ;;
*)
    echo "Usage: $0 install|remove" >&2
    exit 2
    ;;
esac
