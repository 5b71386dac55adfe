# shellcheck shell=bash

# find_sources [FILE|FOLDER...]
# Sorts the files that git does not ignore into an array for each language, and moves to the
# repository's root, from which their paths are given. Those in `web` are given from clients/web.
find_sources() {
  local path files
  for path in "$@"; do
    [[ -e $path ]] || { echo "No such file or folder: $path" >&2 && exit 2; }
  done
  files=$(git ls-files --cached --others --exclude-standard --deduplicate --full-name -- "${@:-:/}")
  cd "$(git rev-parse --show-toplevel)" || exit

  cpp=() python=() shell=() web=() proto=()
  while IFS= read -r path; do
    [[ -f $path ]] || continue
    case ${path##*/} in
      *.cpp | *.h | *.cu | *.cuh) cpp+=("$path") ;;
      *.py | *.pyi) python+=("$path") ;;
      *.ts | *.tsx | *.js | *.css | *.html)
        if [[ $path == clients/web/* ]]; then web+=("${path#clients/web/}"); fi
        ;;
      *.proto) proto+=("$path") ;;
      *.sh) shell+=("$path") ;;
      *.*) ;;
      *) if head -n 1 "$path" | grep -aq '^#!.*bash'; then shell+=("$path"); fi ;;
    esac
  done <<<"$files"
}

# web_tool NAME [ARGUMENT...]
# Runs one of the viewer's npm tools in its folder, after `scripts/viewer prepare`.
web_tool() { (cd clients/web && "node_modules/.bin/$1" "${@:2}"); }
