// Steps of the magma scale. Its lightness falls steadily, so it reads without colour vision.
export const BANDS = [
  [-Infinity, "#fcf6bd"], [45, "#fed395"], [50, "#fea973"], [55, "#f9795d"],
  [60, "#e34e65"], [65, "#b2357b"], [70, "#782281"], [75, "#3b0f70"],
];

export const colourOf = (level) => (level === null ? "#d5d8dc" : BANDS.findLast(([from]) => level >= from)[1]);
