#!/usr/bin/env bash
# Train one further stage of the bundled model, and export it. README.md describes the arguments.
set -euo pipefail
if (($# < 3)); then
  echo "Usage: $0 DATA_DIRECTORY WORK_DIRECTORY PEER_PYTHON [options of gnmt train]" >&2
  exit 2
fi
data=$1 work=$2 peer_python=$3 recipe=$(dirname "$0")
shift 3
tatoeba=$data/tatoeba-en-de news=$data/news-en-de
mkdir -p "$work/teacher"

# Write the output of a command to $work/$1, unless an earlier call has completed it.
write_once() {
  [[ -e $work/$1 ]] && return
  "${@:2}" >"$work/$1.partial"
  mv "$work/$1.partial" "$work/$1"
}
print_german_text() {
  bzcat "$data/europarl-en-de/train-0.tsv.bz2" | sed -n 1,100000p | cut -f2
  zcat "$tatoeba/train.de.gz"
}
filter_pairs() { "$peer_python" "$recipe/filter_pairs.py" "$work/german.txt"; }
print_tatoeba_pairs() { paste <(zcat "$tatoeba/train.en.gz") <(zcat "$tatoeba/train.de.gz") | filter_pairs; }
print_teacher_pairs() { cat "$work"/teacher/*.tsv | filter_pairs; }
print_dev_text() { zcat "$news/newstest2013.$1.gz" | awk 'NR % 3 == 1'; }

write_once english.txt bzcat "$data"/english/*.bz2
write_once german.txt print_german_text
write_once dev.en print_dev_text en
write_once dev.de print_dev_text de
write_once tatoeba.tsv print_tatoeba_pairs
write_once numbers.tsv "$peer_python" "$recipe/make_number_pairs.py" "$work/tatoeba.tsv"

# The teacher and the student each get one core, which does more work than sharing both.
teacher=("$peer_python" "$recipe/translate_with_teacher.py" "$work/english.txt" "$work/german.txt" "$work/teacher")
[[ -e $work/teacher/00000000.tsv ]] || "${teacher[@]}" --count 1
"${teacher[@]}" &
trap 'kill $! 2>/dev/null || true' EXIT
export TF_NUM_INTRAOP_THREADS=${TF_NUM_INTRAOP_THREADS:-1}

stage=1 parent=bundled
while [[ -e $work/stage-$stage.tflite ]]; do
  parent=$work/stage-$stage stage=$((stage + 1))
done
write_once "distilled-$stage.tsv" print_teacher_pairs
write_once "written-$stage.tsv" cat "$recipe"/pairs/*.tsv

train=(gnmt train "$recipe/student.yaml" --output "$work/stage-$stage" "$@")
train+=(--dev-source "$work/dev.en" --dev-target "$work/dev.de" --corpus "$work/distilled-$stage.tsv")
add_corpus() { train+=(--corpus "$1" --weight "$1" "$2"); }
add_corpus "$data/europarl-en-de/train-$((stage % 3)).tsv.bz2" 0.5
add_corpus "$data/firefox-en-de/train.tsv.gz" 2
add_corpus "$work/tatoeba.tsv" 2
add_corpus "$work/numbers.tsv" 0.5
add_corpus "$work/written-$stage.tsv" 6
"${train[@]}" --init-from "$parent"
# Learn the lexicon again without the parent's, or the shortlists would grow with every stage.
rm "$work/stage-$stage/companions.npz"
"${train[@]}"

model=$work/stage-$stage.tflite
KERAS_BACKEND=tensorflow gnmt export "$work/stage-$stage" --output "$model"
gnmt evaluate --model "$model" --source "$news/newstest2013.en.gz" --reference "$news/newstest2013.de.gz"
gnmt evaluate --model "$model" --source "$tatoeba/dev.en.gz" --reference "$tatoeba/dev.de.gz"
