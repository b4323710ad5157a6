# Runs ConsensusClusterPlus for bench/monti.py, on FOLDER/X.bin: float64, a sample at a time.
suppressMessages(library(ConsensusClusterPlus))
given <- commandArgs(trailingOnly = TRUE)
folder <- given[1]
genes <- as.integer(given[2])
settings <- eval(parse(text = paste0("list(seed = 1, pItem = 0.8, ", given[3], ")")))
save <- function(values, name) writeBin(as.double(values), file.path(folder, name))

path <- file.path(folder, "X.bin")
d <- matrix(readBin(path, "double", file.size(path) / 8), nrow = genes)
colnames(d) <- seq_len(ncol(d))
pdf(file.path(folder, "plots.pdf"))
used <- system.time(found <- suppressMessages(do.call(ConsensusClusterPlus, c(list(d), settings))))
save(used[["user.self"]] + used[["sys.self"]], "seconds.bin")
save(sapply(found[-1], function(at_k) at_k$consensusMatrix), "matrices.bin")
save(sapply(found[-1], function(at_k) at_k$consensusClass), "labels.bin")
items <- calcICL(found)$itemConsensus
save(items[order(items$k, as.integer(items$item), items$cluster), "itemConsensus"], "items.bin")

# The same seed gives the rows and genes that each resample drew.
set.seed(settings$seed)
draw <- function(count, share) sort(sample(count, floor(count * share))) - 1
draws <- replicate(settings$reps, simplify = FALSE, c(
  draw(ncol(d), settings$pItem),
  if (!is.null(settings$pFeature)) draw(genes, settings$pFeature)
))
save(unlist(draws), "draws.bin")
