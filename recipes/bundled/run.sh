#!/usr/bin/env bash
# Train and export the bundled model from public corpora and a teacher. README.md describes the arguments.
set -euo pipefail
if (($# < 3)); then
  echo "Usage: $0 DATA_DIRECTORY WORK_DIRECTORY PEER_PYTHON [options of gnmt train]" >&2
  exit 2
fi
data=$1 work=$2 peer_python=$3 recipe=$(dirname "$0")
shift 3
tatoeba=$data/tatoeba-en-de news=$data/news-en-de
mkdir -p "$work"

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
drop_converted_units() { "$peer_python" "$recipe/drop_converted_units.py"; }
print_dev_text() { zcat "$news/newstest2013.$1.gz" | awk 'NR % 3 == 1'; }

if nvidia-smi &>/dev/null; then
  write_once step-time.txt python "$recipe/../../benchmarks/step.py" --peer-python "$peer_python" \
    --set model.width=1024 --set model.encoder_layers=4 --set model.decoder_layers=4 --set model.attention_width=256 \
    --set text.vocabulary_size=32000 --set training.batch_pieces=8192
fi

write_once english.txt bzcat "$data"/english/*.bz2
write_once german.txt print_german_text
write_once dev.en print_dev_text en
write_once dev.de print_dev_text de
write_once tatoeba.tsv drop_converted_units < <(paste <(zcat "$tatoeba/train.en.gz") <(zcat "$tatoeba/train.de.gz"))
write_once numbers.tsv "$peer_python" "$recipe/make_number_pairs.py" "$work/tatoeba.tsv"

# Each round starts from an export without a lexicon, so that its shortlists stay small.
export_start() { KERAS_BACKEND=tensorflow gnmt export "$work/$1" --output "$work/$2" --set search.shortlist=false; }

# Arguments: round index, first teacher sentence, teacher sentence count, Tatoeba weight, Firefox weight, then options.
train_round() {
  local europarl=$data/europarl-en-de/train-$1.tsv.bz2 firefox=$data/firefox-en-de/train.tsv.gz
  write_once "teacher-$1.log" "$peer_python" "$recipe/translate_with_teacher.py" \
    "$work/english.txt" "$work/german.txt" "$work/teacher-$1.tsv" --start "$2" --count "$3"
  write_once "distilled-$1.tsv" drop_converted_units <"$work/teacher-$1.tsv"
  gnmt train "$recipe/student.yaml" --init-from "$work/start-$1.tflite" --output "$work/round-$1" \
    --dev-source "$work/dev.en" --dev-target "$work/dev.de" --corpus "$work/distilled-$1.tsv" \
    --corpus "$europarl" --weight "$europarl" 0.18 \
    --corpus "$work/tatoeba.tsv" --weight "$work/tatoeba.tsv" "$4" \
    --corpus "$firefox" --weight "$firefox" "$5" \
    --corpus "$work/numbers.tsv" --weight "$work/numbers.tsv" 0.5 "${@:6}"
}

if [[ ! -e $work/start-1.tflite ]]; then
  if [[ ! -e $work/start-0.tflite ]]; then
    gnmt train tatoeba-en-de --output "$work/base" --corpus "$work/tatoeba.tsv" \
      --dev-source "$tatoeba/dev.en.gz" --dev-target "$tatoeba/dev.de.gz" "$@"
    export_start base start-0.tflite
  fi
  train_round 0 0 118784 1.4 1 --set training.learning_rate=0.003 --set training.max_steps=11230 "$@"
  export_start round-0 start-1.tflite
fi
train_round 1 118784 163840 2.2 2.5 --set training.learning_rate=0.002 --set training.max_steps=11000 "$@"
KERAS_BACKEND=tensorflow gnmt export "$work/round-1" --output "$work/en-de.tflite"
gnmt evaluate --model "$work/en-de.tflite" --source "$news/newstest2013.en.gz" --reference "$news/newstest2013.de.gz"
gnmt evaluate --model "$work/en-de.tflite" --source "$tatoeba/dev.en.gz" --reference "$tatoeba/dev.de.gz"
