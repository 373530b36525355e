"""Mail as it is really made."""

import struct
import zlib
from email import message_from_bytes
from email.policy import SMTP

from tests.support.server import mail


def png(width, height, colour_at=lambda x, y: (28, 99, 213)):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + b"".join(bytes(colour_at(x, y)) for x in range(width)) for y in range(height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def with_picture(html, picture, **headers):
    """The picture is `cid:Banner@sender.example`."""
    message = message_from_bytes(mail(None, html=html, **headers), policy=SMTP)
    message.add_related(picture, "image", "png", cid="<Banner@sender.example>")
    return message.as_bytes()


def newsletter(remote, stories=3):
    story = """<tr><td class="story" style="padding:20px 32px;border-bottom:1px solid #eee">
      <h2>New this week</h2><p>Three new roasts have come in, and the grinder is back in stock.
      Orders placed before noon leave the same day.</p>
      <a class="button" href="{0}/shop">See the roasts</a></td></tr>"""
    return f"""<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN">
    <html><head><title>Not shown</title><style>
      html, body {{ margin:0; height:100% }}
      table > tbody h2 {{ font:24px Georgia, serif; color:#5b3a1e; margin:0 }}
      .button {{ display:inline-block; padding:10px 20px; background:#b4531a; color:#fff; border-radius:4px }}
      .footer {{ background-image:url("cid:Banner@sender.example"); color:#fff }}
    </style><!--[if mso]><style>h2 {{ color:red }}</style><![endif]--></head>
    <body bgcolor="#f3ece2" style="font-family:Arial, sans-serif">
    <div style="display:none">Three new roasts, and the grinder is back</div>
    <center><table width="600" style="min-width:600px" cellpadding="0" cellspacing="0" bgcolor="#ffffff">
      <tr><td><img id="banner" src="cid:Banner@sender.example" width="600" height="160" alt=""></td></tr>
      {story.format(remote) * stories}
      <tr><td align="center"><img src="{remote}/beans.png" width="200" height="60" alt="Beans"></td></tr>
      <tr><td class="footer" align="center" height="70"><font size="2">The Roastery</font></td></tr>
    </table></center></body></html>"""


def hostile_pieces(remote):
    """Each would run a script, or fetch something without being asked."""
    run = f"top.document.title='ran';fetch('{remote}/ran')"
    return [
        f"<script>{run}</script>",
        f'<script src="{remote}/script"></script>',
        f'<img src="{remote}/pixel" srcset="{remote}/srcset 2x" width="1" height="1">',
        f'<img src="x" onerror="{run}">',
        f'<body onload="{run}" background="{remote}/body">',
        f'<svg onload="{run}"><image href="{remote}/svg"/></svg>',
        f'<a id="script-link" href="javascript:{run}">Run</a>',
        f'<a id="link" href="{remote}/clicked" ping="{remote}/ping">Read on</a>',
        f'<link rel="stylesheet" href="{remote}/sheet"><link rel="preconnect" href="{remote}">',
        f'<style>@import "{remote}/import"; @font-face {{ font-family:f; src:url({remote}/font) }}</style>',
        f"<style>p {{ font-family:f; background:\\75rl({remote}/escaped) }}</style><p>Text</p>",
        f"<div style=\"height:9px;background:image-set('{remote}/set' 1x)\"></div>",
        f'<table background="{remote}/table"><td style="background:url({remote}/cell)">Cell</table>',
        f'<iframe src="{remote}/frame"></iframe><object data="{remote}/object"></object>',
        f'<video poster="{remote}/poster" src="{remote}/video" autoplay></video>',
        f'<meta http-equiv="refresh" content="0;url={remote}/refresh"><base href="{remote}/">',
        f'<form action="{remote}/form"><input type="image" src="{remote}/input"></form>',
    ]
