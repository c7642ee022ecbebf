// Signing in changes the CSRF cookie. The second half of a double click would send the page's old token with the new
// cookie, and be refused, so it is not sent.

// After this long, a press is meant: the first may have been stopped, or lost.
const PAUSE = 3000;
let sentAt = -Infinity;

addEventListener("submit", (event) => {
  if (event.timeStamp - sentAt < PAUSE) event.preventDefault();
  else sentAt = event.timeStamp;
});
