"""The head `tree`: classes of any depth, from statistics that add up.

**What is kept.** Features are scaled to length 1. Photos of a class within a cosine distance of
0.03 share a count, in proportion to how near they are; the distance is less for features that
hardly vary or have under 32 dimensions. A class's photos are clustered into one centroid for every
six, 48 at most, each of three photos or more. The state is each centroid's count, mean and class,
each class's parent and name's vector, and one scatter matrix of all photos around their centroids.
Up to 1,024 directions, shared out by size, say whose that scatter is, so that forgetting can take a
class's part out. Two of each class's are withheld: with all of them, a small class's photos could
be solved for.

**The space.** Features are centred on the mean of the classes, scaled half way to standardised
ones, and whitened by the scatter within classes plus a ridge, as in a linear discriminant. The
ridge grows where the scatter could have come from a sphere, since whitening would then only add
noise. A class of one photo has no scatter, so its offset from the centre joins the ridge. With `x`
a photo and `m` a mean of `n` photos there,

    cosine = (x·m + L) / (√(x·x + L) · √(r m·m + L)),    r = signal / (signal + noise / n)

`signal` and `noise` are the variances between and within classes. `r` is Spearman's correction: it
takes out the length that a mean owes to noise, so that classes of one photo and of many compete
fairly. `L` views the cosines from a little above the centre, where a class would otherwise have no
direction. A class's log odds are `sharpness × cosine`, pooled over its centroids by their shares of
its photos.

**The model measures itself.** If a class's photos are Gaussian, any photos with the same counts,
means and scatter are as likely as the real ones. So the head draws stand-ins from its sums, takes
each out again in closed form, and scores it by what is left. That is leave-one-out with no photo
kept. It gives the likeliest `sharpness`, the estimate, and two usual cosines: `known`, of a photo
with its own class, and `stranger`, with the nearest other. Real photos make more mistakes than
Gaussian ones, so stand-ins get Laplace's tails, and up to 2.4 times the spread towards their
rivals. Where classes have one photo, two constants take the place of the measures.

**Names.** A name's *fit* with a photo is SigLIP's own log odds that the two belong together.
`trust` is the factor, from 0 to 1, by which the fits best tell the photographed classes' means
apart, and the fits are added to the log odds with the weight `trust²`. So codes such as `SKU-0042`
count for nothing. Where each class has one photo, which may be a studio's, cosines are first
stretched until the best is 0.5. Classes without photos are ranked by their fits. Against a
photographed class, the names have that weight's share of the say, and the rest goes by how far the
photo's best cosine falls short of `known`.

**Parents.** A parent with photos of its own competes for its whole branch. Its children then share
that with "kind unknown", whose weight grows with how far the parent's mean lies from any mixture of
theirs, beyond the noise of both samples: if all kinds are taught, it is such a mixture. Once the
children have a scatter of their own, the parent's is mostly left out of the whitening, since it
would hide what tells them apart. Children differ along the ways in which their parent's photos do,
so each child's offset from the parent is turned towards the spread of the parent's centroids:
further, the more of it is noise.

**A large parent's axes.** From 216 photos, and fully from 288, a parent's centroids also score its
children directly. A child's offset is kept along the centroids' main axes, and `z` is a photo's
offset in that direction, in the centroids' standard deviations. With `δ` the child's own, from `n`
photos, its log odds against one untaught sibling are

    2.2 (z − 0.36 δ n / (n + 1) + 0.2)

They have three quarters of the say within the branch, and less where the noise of the children's
means is under `signal`. They never move probability from one branch to another.

**Doubt.** A best cosine varies by about `d = 0.13 √known` in every domain that we tried. A photo is
unfamiliar below

    limit = known − 2.2 d − (known − stranger) / 6,    familiarity = cosine / limit − 1

or if it is over 1.9 times the usual squared distance from every centroid, which a model of one
class depends on. That is up to 4 times for features of under 256 dimensions. If every class has one
photo, it is 3.5 times that between nearest classes. None of this holds if the name of a class with
at most one photo fits it about as well as names usually do. An untaught sibling cannot be told from
a poor photo of a taught class. So as far up as strangers' cosines reach, the odds against the best
class are at least 0.12, and below the limit they are nearly even. That doubt goes to the parent's
"kind unknown", or at the top level to the other classes alike.

**How it was chosen.** On training photos alone, with a quarter of each class held out. `--choose`
tries each constant at two thirds and at one and a half times its value, takes what the other
domains prefer, and reports the gain on the one left out. The formulas were designed with all five
and CIFAR-100 in view, and the test photos have been scored more than once.

`--ablate` switches off each mechanism in turn, on training photos. Most move some measure by 1 to
44 points. Standardising and the larger ridge for a spherical scatter move under 1, and Laplace's
tails cost 1 point of calibration error at two photos. Turning, and the worth of a parent's many
photos, matter only where parents have hundreds, as in the paper's sessions. There the worth added
0.7 to the average before there were axes, and turning adds up to 4 with few or uneven kinds.

None of the five domains has so large a parent. The axes' constants were chosen on held-out training
images of CIFAR-100, under three encoders, with families of five kinds, of two, and of uneven kinds.
The axes add 1 to 2 points of average with five even kinds, and nothing with the others. On Gaussian
classes under heavy, spherical noise they lose up to 5. Taking kinds to be equally common, as
`parent-first` does, gains up to a point more where they are, and loses 4 where they are not.
"""
